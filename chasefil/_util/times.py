"""Times as users type them and as headers hold them. What could mean two things is refused."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, TypeAlias

import astropy.units as u
from astropy.time import Time
from sunpy.time import parse_time

from chasefil.exceptions import InputError

TimeLike: TypeAlias = str | Time | datetime

# sunpy's parser takes one digit for a field where it can, which makes 00:04 of "2023091604", and it knows no zones.
_YEAR_FIRST = re.compile(
    r"(?P<day>\d{4}\D?\d\d\D?\d\d)"
    r"(?:[T_ .-]{0,2}(?P<clock>\d\d(?P<between>[:_.h-]?)\d\d(?:(?:(?P=between)|m)\d\d)?)(?P<fraction>[.,]\d+)?s?)?"
    r" ?(?:Z|UTC?|GMT)? ?(?P<zone>[+-]\d\d(?::?\d\d)?)?(?:\[[\w/+:-]+\])?"
)
#: Each of FITS's time scales as one of astropy's, with the seconds to add. UT1 stays within a second of UTC.
_SCALES = dict.fromkeys(("UTC", "UT", "UT1", "GMT"), ("utc", 0)) | {"GPS": ("tai", 19)}
_SCALES |= {"TAI": ("tai", 0), "IAT": ("tai", 0), "TT": ("tt", 0), "TDT": ("tt", 0), "TDB": ("tdb", 0)}
#: In order of preference, as we want the start of the observation.
_KEYS = ("DATE-OBS", "DATE_OBS", "DATE-BEG", "STR_TIME", "MJD-OBS", "MJD-BEG", "T_OBS", "DATE-AVG", "MJD-AVG", "JD")
_CLOCK_KEYS = ("TIME-OBS", "TIME_OBS", "UT")


def given_time(date: TimeLike) -> Time:
    """One time, in UTC unless it names another zone."""
    try:
        time = (
            _parsed(date.strip())
            if isinstance(date, str)
            else Time(date)
            if isinstance(date, datetime)
            else parse_time(date)
        )
    except (ValueError, TypeError) as error:
        raise InputError(f"cannot read the time {date!r}: write it as 2023-09-16T04:16:00, in UTC") from error
    if not time.isscalar:
        raise InputError("the date must be a single time")
    return Time(time.utc, format="isot")


def _parsed(text: str, scale: str = "utc", seconds: float = 0) -> Time:
    """``scale`` and ``seconds`` apply unless the text names its own scale or zone."""
    if match := _YEAR_FIRST.fullmatch(text):
        day, clock = (re.sub(r"\D", "", match[part] or "") for part in ("day", "clock"))
        if (match["zone"] and not clock) or (match["fraction"] and len(clock) < 6):
            raise ValueError(text)
        clock = clock.ljust(6, "0")
        isot = f"{day[:4]}-{day[4:6]}-{day[6:]}T{clock[:2]}:{clock[2:4]}:{clock[4:]}.{(match['fraction'] or '.0')[1:]}"
        if int(clock[4:]) > 59 and clock[2:] != "5960":  # astropy would carry it over, with a warning
            raise ValueError(text)
        if match["zone"]:
            return Time(datetime.fromisoformat(isot + match["zone"]))
        # To guess a format, astropy keeps the errors of the others, and with them each caller's arrays in a cycle.
        time = Time(isot, format="isot", scale=scale)
    elif re.search(r"(?<![\d.])\d{4}(?!\d)", text) and not re.search(
        r"(?<![\d.])\d{5}|^\d{4}\D\d\d?\D\d\d?\D\d{1,4}$", text
    ):
        text = text.removesuffix("UTC").removesuffix("UT").strip()
        time = parse_time(text, scale="tai" if "TAI" in text else scale)
    else:
        raise ValueError(text)
    return time + seconds * u.s if seconds else time


def time_in_header(header: Mapping[str, Any]) -> Time | None:
    """The start of the observation in UTC; None if the header gives no time of day."""
    stated = [key for key in _KEYS if str(header.get(key) or "").strip()]
    system = str(header.get("TIMESYS") or "UTC").strip().upper()
    if stated and system not in _SCALES:
        raise InputError(f"the header's TIMESYS {system!r} is not a known time scale: give the time in UTC with --date")
    unreadable = []
    for key in stated:
        try:
            time = _time_at(header, key, *_SCALES[system])
        except ValueError:
            unreadable.append(f"{key} = {header[key]!r}")
        else:
            if time is not None:
                return Time(time.utc, format="isot")
    if unreadable:
        raise InputError(f"the header's {unreadable[0]} is not a time, or is ambiguous: give it with --date (date=)")
    return None


def day_in_header(header: Mapping[str, Any]) -> str | None:
    """The day, as 2023-09-16, of a header that gives no time of day."""
    with suppress(ValueError):
        return str(_parsed(_modern(str(header.get("DATE-OBS") or header.get("DATE_OBS")))).isot[:10])
    return None


def _time_at(header: Mapping[str, Any], key: str, scale: str, seconds: float) -> Time | None:
    if "JD" in key:
        days = float(header[key])
        # wcslib makes midnight of a bare date.
        if days % 1 == 0 and day_in_header(header):
            return None
        return Time(days, format="jd" if key == "JD" else "mjd", scale=scale) + seconds * u.s
    text = _modern(str(header[key]))
    if ":" not in text and sum(map(str.isdigit, text)) <= 8:
        day = _parsed(text).isot[:10]
        clock = next((str(header[key]).strip() for key in _CLOCK_KEYS if str(header.get(key) or "").strip()), None)
        if clock is None:
            return None
        text = f"{day}T{clock}"
    return _parsed(text, scale, seconds)


def _modern(text: str) -> str:
    """FITS's old DD/MM/YY means the 1900s. A year under 50 is more likely from a program that broke that rule."""
    return re.sub(r"^(\d\d)/(\d\d)/([5-9]\d)$", r"19\3-\2-\1", text.strip())
