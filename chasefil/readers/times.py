"""The time of an observation, from a header, a file name or the user."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypeAlias

from astropy.time import Time
from sunpy.time import parse_time

from chasefil.exceptions import InputError, NoDateError

TimeLike: TypeAlias = str | Time | datetime
NO_DATE = "no time of observation in the header or the name: give it with --date (date= in Python)"
# Year, month, day, hour, minute and perhaps second, with any or no separators.
_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)\D?(\d\d)\D?(\d\d)\D{0,2}(\d\d)\D?(\d\d)(?:\D?(\d\d)(?:\d{3})?)?(?!\d)")


def given_time(date: TimeLike) -> Time:
    """One time, in UTC unless it names another zone."""
    try:
        if isinstance(date, str):
            text = date.strip().removesuffix("UTC").removesuffix("UT").strip()
            if not re.search(r"\d{4}", text):  # sunpy would take "now"
                raise ValueError(text)
            zoned = re.search(r":\d\d(\.\d+)? ?[+-]\d\d:?\d\d$", text)
            date = datetime.fromisoformat(text) if zoned else text
        time = Time(date) if isinstance(date, datetime) else parse_time(date)
    except (ValueError, TypeError) as error:
        raise InputError(f"cannot read the time {date!r}: write it as 2023-09-16T04:16:00, in UTC") from error
    if not time.isscalar:
        raise InputError("the date must be a single time")
    return Time(time.utc, format="isot")


def time_in_header(header: Mapping[str, Any]) -> Time | None:
    """The start of the observation; None unless the header gives the time of day too."""
    for key in ("DATE-OBS", "DATE_OBS", "DATE-BEG", "STR_TIME", "T_OBS", "DATE-AVG"):
        text = str(header.get(key) or "").strip()
        if text and ":" not in text:
            text = f"{text}T{str(header.get('TIME-OBS') or header.get('TIME_OBS') or '').strip()}"
        if ":" in text:
            try:
                return given_time(text)
            except InputError:
                continue
    return None


def time_in_name(name: str) -> Time | None:
    """The time in a file name such as ``20110109104734Ch.jpeg`` or ``bbso_halph_fl_20120601_180404.jpg``."""
    for match in _IN_NAME.finditer(name):
        try:
            return given_time("{}-{}-{}T{}:{}:{}".format(*match.groups("00")))
        except InputError:
            continue
    return None


def observation_time(header: Mapping[str, Any], name: str, date: TimeLike | None) -> Time:
    """The user's date if there is one, else the header's, else the name's."""
    time = given_time(date) if date is not None else time_in_header(header)
    if time is None:
        time = time_in_name(name)
    if time is None:
        raise NoDateError(NO_DATE)
    return time
