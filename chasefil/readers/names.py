"""The time in a file's name, which is taken only where it cannot be a size, a counter or a local time."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from astropy.time import Time
from erfa import ErfaWarning

from chasefil._util.quiet import ignoring
from chasefil._util.times import given_time
from chasefil.exceptions import InputError

ADVICE = "give it with --date, or say how to read the name with --time-pattern (date= and time_pattern= in Python)"

_DAY = r"(?<!\d)(?P<day>(?:19|20)\d\d(?P<dash>[-_. ]?)\d\d(?P=dash)\d\d)"
#: Hours, minutes and seconds, spaced alike. Four digits alone are a time only with a mark that says so.
_CLOCKS = (
    r"\D{0,4}?(?P<clock>\d\d(?P<between>[-_.: ]?)\d\d(?P=between)\d\d)(?:\d{3}|\.\d+)?(?!\d|px|bit|x\d)",
    r"\D{0,4}?(?P<clock>\d\dh\d\dm\d\d)s?(?!\d)",
    r"(?:T|[-_ ]+(?=\d\d[:h]|\d\d\D?\d\d[-_ ]?(?:Z|UTC?)(?![a-z])))(?P<clock>\d\d[-_.:h]?\d\d)(?!\D?\d\d(?!\d)|\d)",
)
_ZONE = (
    r"(?:[-_ ]?(?:UTC?|GMT)(?P<hours>[+-]\d\d?)(?![\d:])"
    r"|[-_ ]?(?:UTC?|GMT)?(?P<zone>[+-](?:0\d|1[0-4]):?(?:00|30|45))(?!\d))?"
)
_LOCAL = re.compile(r"(?i)[-_ ]?(?:[AP]M|LT|local|BJT|[CEJKMPIB][SD]T|[CEMW]ES?T|A[CEW][SD]T)(?![a-z])")
_FIELDS = {"Y": r"(?:19|20)\d\d", "j": r"\d{3}", "f": r"\d{1,6}", "b": "[A-Za-z]{3}", "z": r"Z|[+-]\d\d:?\d\d"}
_FIELDS |= dict.fromkeys("ymdHMS", r"\d\d")


def time_in_name(name: str) -> Time | None:
    """The time in a file name such as ``20110109104734Ch.jpeg`` or ``bbso_halph_fl_20120601_180404.jpg``."""
    texts = []
    for match in (match for clock in _CLOCKS for match in re.finditer(_DAY + clock + _ZONE, name)):
        zone = match["zone"] or (f"{int(match['hours']):+03d}" if match["hours"] else "")
        if _LOCAL.match(name, match.end()):
            raise InputError(f"the name gives a local time, not UTC: {ADVICE}")
        if zone.startswith("-") and zone.strip("-0") and not re.search("[T:]", match[0]):
            raise InputError(f"the name's {zone} could be a time zone or a counter: {ADVICE}")
        texts.append(f"{match['day']}T{match['clock']}{zone}")
    return _the_one(texts)


def time_by_pattern(name: str, pattern: str) -> Time | None:
    """The time in the part of a name that fits a pattern of ``strptime``'s codes, with ``*`` and ``?`` as wildcards."""
    expression, codes = _translated(pattern)
    times = []
    for match in re.finditer(f"(?={expression})", name):
        with suppress(ValueError):
            times.append(datetime.strptime(" ".join(match.groups()), " ".join(codes)))
    return _the_one(times)


def check_pattern(pattern: str) -> None:
    """Refuse a pattern that cannot give a time."""
    _translated(pattern)


def _translated(pattern: str) -> tuple[str, list[str]]:
    parts = re.findall("%.?|.", pattern)
    codes = [part for part in parts if part.startswith("%")]
    letters = "".join(code[1:] or "%" for code in codes)
    has_day = "j" in letters or ("d" in letters and {"m", "b"} & set(letters))
    whole = has_day and "y" in letters.lower() and {"H", "M"} <= set(letters)
    if not whole or not set(letters) <= set(_FIELDS) or len(set(letters)) < len(letters):
        known = ", ".join(f"%{letter}" for letter in _FIELDS)
        raise InputError(f"a time pattern needs the date, %H and %M once each, as in %Y%m%d%H%M%S; it may use {known}")
    special = {"*": ".*?", "?": "."} | {f"%{letter}": f"({digits})" for letter, digits in _FIELDS.items()}
    return "".join(special.get(part, re.escape(part)) for part in parts), codes


def _the_one(candidates: Iterable[str | datetime]) -> Time | None:
    times = {}
    for candidate in candidates:
        with suppress(InputError), ignoring(ErfaWarning):  # of a year before UTC
            time = given_time(candidate)
            times[time.isot] = time
    if len(times) > 1:
        raise InputError(f"the name could mean {' or '.join(times)}: {ADVICE}")
    return next(iter(times.values()), None)
