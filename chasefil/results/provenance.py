"""What every stored file says about how it was made."""

from collections.abc import Mapping
from typing import Any

from chasefil import __version__
from chasefil.exceptions import InputError

#: Of a run's files. A change that stops an older release reading them raises it, and brings a migration.
FORMAT_VERSION = 2


def provenance(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The entries that head each file. ``settings`` includes the weights' hash."""
    return {"format_version": FORMAT_VERSION, "chasefil_version": __version__, "settings": dict(settings)}


def check_format(version: int | None) -> None:
    """Refuse what this release cannot read."""
    if version is None:
        raise InputError("chasefil did not write this file")
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"the file has format {version}; upgrade chasefil to read it")


def printable(text: str) -> str:
    """Text on one line, with control characters and undecodable bytes spelled out as escapes."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def fits_cards(cards: Mapping[str, Any]) -> dict[str, Any]:
    """Header cards with their text in the printable ASCII that FITS allows."""
    return {
        key: printable(value).encode("ascii", "backslashreplace").decode() if isinstance(value, str) else value
        for key, value in cards.items()
    }
