"""The one path from a header and pixels to a disk, which files, Maps, arrays and cubes all take."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import astropy.units as u
import numpy as np
from astropy.time import Time
from scipy.linalg import polar
from sunpy.map import GenericMap

from chasefil._util.times import TimeLike, day_in_header, given_time, time_in_header
from chasefil._util.units import other_wavelength, value_in
from chasefil.cube import HalphaCube
from chasefil.exceptions import ChasefilWarning, InputError
from chasefil.geometry.disk import Disk, DiskMap, rotation_matrix
from chasefil.geometry.pointing import checked_against_limb
from chasefil.geometry.regions import values_on_grid
from chasefil.geometry.viewpoint import Viewpoint
from chasefil.readers import headers, names
from chasefil.readers.headers import UNSETTLED, Header
from chasefil.readers.instruments import instrument_of
from chasefil.readers.instruments.base import Instrument

NORTH_ASSUMED = "assumed at the top, with east to the left"
NORTH_GIVEN = "given by the user"
_ROWS_FLIPPED = np.diag([1, -1])


@dataclass(frozen=True)
class Given:
    """What the user says of an observation, which counts for more than its header. ``north`` is in degrees."""

    date: TimeLike | None = None
    time_pattern: str | None = None
    north: float | None = None
    mirror: bool = False

    @classmethod
    def of(cls, date: TimeLike | None, time_pattern: str | None, north: u.Quantity | None, mirror: bool) -> "Given":
        """From a public call's arguments, with the date as text."""
        if time_pattern is not None:
            names.check_pattern(time_pattern)
        angle = None if north is None else value_in(north, u.deg, "north", signed=True)
        return cls(None if date is None else given_time(date).isot, time_pattern, angle, bool(mirror))


NOTHING_GIVEN = Given()


@dataclass(frozen=True)
class Description:
    """An observation as its header, its name and the user describe it, before its pixels are seen."""

    #: In the standard's terms.
    header: Header
    instrument: Instrument
    disk: Disk
    has_scale: bool
    #: The FITS number of a cube's spectral axis.
    spectral_axis: int | None

    @classmethod
    def of(
        cls, meta: Mapping[str, Any], sizes: Mapping[int, int], file_name: str = "", given: Given = NOTHING_GIVEN
    ) -> "Description":
        """``sizes`` gives the length of each axis by its FITS number, in rising order."""
        raw = headers.cards_of(meta)
        instrument, time = instrument_of(raw, file_name), observation_time(raw, file_name, given)
        header = instrument.standard_header(raw, tuple(sizes.values())[::-1], time, file_name)
        spectral = headers.spectral_axis(header, list(sizes)) if len(sizes) == 3 else None
        axes = [axis for axis in sizes if axis != spectral]
        if len(axes) != 2:
            raise InputError("the header names no wavelength axis (CTYPE AWAV, WAVE or VOPT)")
        shape = sizes[axes[1]], sizes[axes[0]]
        cards = {"POINTING": "header"} | _makers(header, instrument) | header
        disk = Disk.from_wcs(headers.sky_wcs(header, axes, shape), shape, cards, _viewpoint(raw, header, time, given))
        return cls(header, instrument, _oriented(disk, header, given), headers.states_scale(header, axes), spectral)

    @classmethod
    def of_image(
        cls, meta: Mapping[str, Any], shape: tuple[int, ...], file_name: str = "", given: Given = NOTHING_GIVEN
    ) -> "Description":
        """For an array (y, x)."""
        return cls.of(meta, {1: shape[1], 2: shape[0]}, file_name, given)

    def disk_in(self, image: np.ndarray) -> Disk:
        """The grid, held against the limb in its image. At other wavelengths the limb lies at other heights."""
        if self.has_scale and other_wavelength(self.header) is not None:
            return self.disk.taken_as_right()
        # An instrument's pointing is no worse than others' once someone has mended it.
        mended = self.header.get("POINTING", "header") != "header"
        optics = replace(self.instrument.optics, points_well=True) if mended else self.instrument.optics
        try:
            disk = checked_against_limb(self.disk, image, optics, has_scale=self.has_scale)
        except InputError as error:
            if "CRPIX1" not in self.header:
                raise
            raise InputError(f"the header gives no plate scale (CDELT) that still holds, and {error}") from error
        check, warning = disk.limb_check, self.instrument.unchecked_pointing
        if warning and not mended and check and check.roundness is None and not check.contradiction:
            warnings.warn(warning, ChasefilWarning, stacklevel=2)
        return disk


def disk_of(observation: HalphaCube | GenericMap) -> Disk:
    """Where the Sun lies in a cube or a Map: as its header says, unless its limb shows otherwise."""
    if isinstance(observation, HalphaCube):
        return observation.disk
    if not isinstance(observation, GenericMap):
        raise InputError(f"expected a sunpy Map, but got {type(observation).__name__}")
    description = Description.of_image(observation.meta, observation.data.shape)
    if isinstance(observation, DiskMap) and observation.limb_check is not None:
        return replace(description.disk, limb_check=observation.limb_check)
    return description.disk_in(pixels_of_map(observation))


def image_of(observation: HalphaCube | GenericMap) -> GenericMap:
    """A Map as it is, or a cube's line-centre image."""
    return observation.line_center() if isinstance(observation, HalphaCube) else observation


def pixels_of_map(image: GenericMap) -> np.ndarray:
    """A Map's values as float32, NaN where it is masked."""
    data = np.asarray(image.data, "f4")
    return data if image.mask is None else np.where(image.mask, np.float32("nan"), data)


def mask_values(mask: Any, image: GenericMap, disk: Disk) -> np.ndarray:
    """As `values_on_grid`, for the ``disk`` of an image. A Map with that image's own header shares its repairs."""
    if isinstance(mask, GenericMap) and mask.data.shape == disk.shape:
        with suppress(InputError):
            ours, theirs = (Description.of_image(one.meta, disk.shape).disk for one in (image, mask))
            if ours.matches(theirs):
                mask = np.ma.masked_array(mask.data, mask.mask)
    return values_on_grid(mask, disk)


def observation_time(header: Header, file_name: str, given: Given) -> Time:
    """The user's date if there is one; else the time by the user's pattern, in the header, or in the name."""
    if given.date is not None:
        return given_time(given.date)
    time = names.time_by_pattern(file_name, given.time_pattern) if given.time_pattern else None
    if time is None:
        time = time_in_header(header)
    if time is None and not given.time_pattern:
        time = names.time_in_name(instrument_of({}, file_name).plain_name(file_name))
        if time is not None and (day := day_in_header(header)) and not time.isot.startswith(day):
            raise InputError(f"the header gives the day {day}, and the name {time.isot}: {names.ADVICE}")
    if time is None and not file_name:
        raise InputError("the header gives no date and time of day: pass it through chasefil.read_image(..., date=...)")
    if time is None:
        cause = f"does not fit {given.time_pattern}" if given.time_pattern else "holds none for certain"
        raise InputError(f"the header gives no time of observation, and the name {cause}: {names.ADVICE}")
    return time


def _makers(header: Header, instrument: Instrument) -> Header:
    known = instrument.cards | ({"OBSRVTRY": header["OBSERVAT"]} if "OBSERVAT" in header else {})
    return {"INSTRUME": header.get("OBSRVTRY") or header.get("TELESCOP") or header.get("ORIGIN", "unknown")} | known


def _viewpoint(raw: Header, header: Header, time: Time, given: Given) -> Viewpoint:
    """The header's observer. One that was the Earth at a date that the user has corrected moves with the Earth."""
    if given.date is not None:
        with suppress(InputError):
            stale = time_in_header(raw)
            if (
                stale is not None
                and "DSUN_OBS" in raw
                and Viewpoint.in_header(raw, stale).is_near(Viewpoint.earth(stale))
            ):
                return Viewpoint.earth(time)
    return Viewpoint.in_header(header, time)


def _oriented(disk: Disk, header: Header, given: Given) -> Disk:
    """The grid with the orientation that the standard's keywords leave out, or that the user gives."""
    matrix, stated, doubt = disk.matrix, headers.states_roll(header), header.get(UNSETTLED)
    top_down = str(header.get("ROWORDER")).upper() == "TOP-DOWN"
    if top_down and np.linalg.det(matrix) > 0:
        matrix = matrix @ _ROWS_FLIPPED
        doubt = doubt or (stated and "the header's ROWORDER says that the rows run down, and its WCS that they run up")
    if not stated and "SOLAR_P" not in header and header.get("SOLAR_P0"):
        doubt = doubt or "the header does not say whether the image has been turned by its SOLAR_P0"
    if given.north is not None:
        matrix = rotation_matrix(given.north) @ (_ROWS_FLIPPED if top_down else np.eye(2)) @ polar(matrix)[1]
    elif doubt:
        raise InputError(f"{doubt}: give the angle of solar north with --north (north= in Python)")
    source = header.get("NORTH", "header" if stated or "SOLAR_P" in header else NORTH_ASSUMED)
    if given.north is not None or given.mirror:
        matrix, source = matrix * [[-1], [1]] if given.mirror else matrix, NORTH_GIVEN
    return replace(disk, matrix=matrix).noting(NORTH=source)
