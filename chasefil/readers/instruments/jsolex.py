"""JSol'Ex, which makes spectroheliograms from amateurs' scans."""

from typing import ClassVar

from astropy.time import Time

from chasefil.readers.headers import UNSETTLED, Header, states_roll
from chasefil.readers.instruments.base import Instrument


class JSolEx(Instrument):
    """Its disks are slightly oval, which the limb shows."""

    cards: ClassVar[Header] = {"INSTRUME": "JSol'Ex"}
    in_header = r"(?i)JSol.?Ex"
    in_name = r"(?i)jsolex"

    def standard_header(self, header: Header, shape: tuple[int, ...], time: Time, file_name: str) -> Header:
        """SOLAR_P is the ephemeris's, whether or not the image has been turned by it."""
        if states_roll(header) or not header.get("SOLAR_P"):
            return header
        return header | {UNSETTLED: "JSol'Ex writes SOLAR_P whether or not it has turned the image by it"}
