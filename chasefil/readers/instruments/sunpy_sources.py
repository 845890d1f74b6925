"""The instruments that sunpy has a class for, such as AIA, whose Maps are laid under filaments or straightened."""

import numpy as np
import sunpy.map
from astropy.time import Time
from sunpy.util import MetaDict

from chasefil._util.quiet import ignoring
from chasefil.geometry.viewpoint import SOLAR_RADIUS
from chasefil.readers.headers import Header, is_wcs_card
from chasefil.readers.instruments.base import Instrument


class SunpySource(Instrument):
    """Its header means what sunpy's class makes of it."""

    def wrote(self, header: Header) -> bool:
        """Whether one of sunpy's classes claims a header that is not of our own making."""
        meta = MetaDict(header)
        return "HA_LIMB" not in header and any(claims(None, meta) for claims in sunpy.map.Map.registry.values())

    def standard_header(self, header: Header, shape: tuple[int, ...], time: Time, file_name: str) -> Header:
        """With the WCS and the observer that sunpy gives."""
        if len(shape) != 2:
            return header
        # Without a radius, sunpy prints that it has taken the usual one.
        meta = {"RSUN_REF": SOLAR_RADIUS, "DATE-OBS": time.isot, "KEYCOMMENTS": {}} | header
        with ignoring(UserWarning), ignoring(sunpy.util.SunpyWarning):
            wcs = sunpy.map.Map(np.broadcast_to(0, shape), meta).wcs.to_header()
        return {key: value for key, value in header.items() if not is_wcs_card(key)} | {"CROTA2": 0} | dict(wcs)
