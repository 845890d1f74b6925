"""The H-alpha network of NSO's Global Oscillation Network Group."""

from typing import ClassVar

from astropy.time import Time

from chasefil._util.units import number_in
from chasefil.geometry.pointing import Optics
from chasefil.readers.headers import Header, states_roll, states_scale
from chasefil.readers.instruments.base import Instrument


class Gong(Instrument):
    """Its pipeline turns north to the top, and stretches each disk to a circle of one size."""

    cards: ClassVar[Header] = {"INSTRUME": "GONG", "OBSRVTRY": "NSO-GONG"}
    in_header = "GONG"
    in_name = r"\d{14}[BCLMTU]h"
    optics = Optics(rounded=True)

    def standard_header(self, header: Header, shape: tuple[int, ...], time: Time, file_name: str) -> Header:
        """The scale follows from the disk's radius in pixels, a card that sunpy leaves stale when it resamples."""
        if not header.get("FNDLMBMI"):
            return header
        upright = {} if states_roll(header) else {"CROTA2": 0}
        # Cutting moves the reference pixel by whole steps, and resampling by a fraction.
        moves = [number_in(header, f"CRPIX{axis}") - number_in(header, f"FNDLMB{name}C") for axis, name in ("1X", "2Y")]
        if states_scale(header) or any(move % 1 for move in moves):
            return header | upright
        scale = number_in(header, "SOLAR-R") / number_in(header, "FNDLMBMI")
        return header | upright | {"CDELT1": scale, "CDELT2": scale, "CUNIT1": "arcsec", "CUNIT2": "arcsec"}
