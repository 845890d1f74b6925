"""INTI, which makes spectroheliograms from amateurs' scans."""

from typing import ClassVar

from astropy.time import Time

from chasefil.readers.headers import Header, states_roll
from chasefil.readers.instruments.base import Instrument


class Inti(Instrument):
    """It does not name itself, but leaves cards of its own, which JSol'Ex copies."""

    cards: ClassVar[Header] = {"INSTRUME": "INTI"}

    def wrote(self, header: Header) -> bool:
        """Whether a header has INTI's cards, and no other program's name."""
        return any(key.startswith("INTI_") for key in header) and "JSol" not in str(header.get("CREATOR"))

    def standard_header(self, header: Header, shape: tuple[int, ...], time: Time, file_name: str) -> Header:
        """SOLAR_P is the angle that has been taken out; zero if none has, and then north is not known."""
        upright = {"CROTA2": 0} if header.get("SOLAR_P") and not states_roll(header) else {}
        return {key: value for key, value in header.items() if key != "SOLAR_P"} | upright
