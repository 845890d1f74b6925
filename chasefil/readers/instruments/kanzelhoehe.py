"""Kanzelhöhe Observatory."""

from typing import ClassVar

from astropy.time import Time

from chasefil.readers.headers import Header, with_north_at
from chasefil.readers.instruments.base import Instrument


class Kanzelhoehe(Instrument):
    """Its FITS images are not turned to solar north."""

    cards: ClassVar[Header] = {"INSTRUME": "Kanzelhoehe", "OBSRVTRY": "Kanzelhoehe Observatory"}
    in_header = r"(?i)kanz|\bKSO\b|KHPI"
    in_name = r"(?i)kanz"

    def standard_header(self, header: Header, shape: tuple[int, ...], time: Time, file_name: str) -> Header:
        """ANGLE is the P angle with the camera's own. Like SolarSoft, we take the P angle alone in its absence."""
        return with_north_at(header, "ANGLE" if "ANGLE" in header else "SOLAR_P0")
