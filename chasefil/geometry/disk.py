"""Where the solar disk lies on a grid of pixels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.time import Time
from astropy.wcs import WCS
from astropy.wcs.wcsapi import BaseLowLevelWCS
from sunpy.coordinates import Helioprojective
from sunpy.map import GenericMap

from chasefil.exceptions import InputError
from chasefil.geometry.viewpoint import SOLAR_RADIUS, Viewpoint

#: Header cards that travel with a grid into every product: who observed, the H-alpha limb's radius in arcsec, and
#: where the pointing and the direction of north came from.
CARDS = ("INSTRUME", "TELESCOP", "OBSRVTRY", "HA_LIMB", "POINTING", "NORTH")
#: In solar radii, where the limb is out of view: half way from the photosphere to CHASE's line-centre limb.
TYPICAL_LIMB = 1.005
_SKY_AXES = ("custom:pos.helioprojective.lon", "custom:pos.helioprojective.lat")
ROTATION_SPEED = 230.0  # arcsec a day, at disk centre


class LimbCheck(NamedTuple):
    """What came of holding a grid against its image."""

    #: Of the H-alpha limb, in arcsec.
    radius: float
    #: The fraction of the limb in view that lies on the fit; None if none was found.
    roundness: float | None
    #: Why the image cannot be the Sun that its header describes, if it cannot.
    contradiction: str = ""


class DiskMap(GenericMap):
    """A Map that may know that its WCS has been held against the limb. A Map that is derived from it does not."""

    def __init__(self, *arguments: Any, limb_check: LimbCheck | None = None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.limb_check = limb_check


@dataclass(frozen=True, eq=False)
class Disk:
    """A pixel grid's view of the Sun.

    Points are arrays (..., 2): pixels as zero-based (x, y), and the sky as helioprojective (west, north) in arcsec.
    The two are related linearly, which over the solar disk differs from a TAN projection by under 0.01 arcsec.
    """

    shape: tuple[int, int]
    center: np.ndarray
    matrix: np.ndarray
    viewpoint: Viewpoint
    cards: Mapping[str, Any] = field(default_factory=dict)
    #: None until the grid has been held against the limb.
    limb_check: LimbCheck | None = None

    @classmethod
    def from_wcs(
        cls, wcs: BaseLowLevelWCS, shape: tuple[int, int], meta: Mapping[str, Any], viewpoint: Viewpoint | None = None
    ) -> "Disk":
        """From any two-dimensional helioprojective WCS, which by default gives the viewpoint too."""
        kinds = list(wcs.world_axis_physical_types)
        if set(kinds) != set(_SKY_AXES):
            raise InputError("the WCS must be helioprojective (CTYPE HPLN and HPLT)")
        middle, step = (np.array(shape[::-1]) - 1) / 2, max(shape) / 20
        world = wcs.pixel_to_world_values(*(middle + step * np.array([[0, 0], [1, 0], [0, 1]])).T)
        sky = np.array(
            [u.Unit(wcs.world_axis_units[axis]).to(u.deg, world[axis]) for axis in map(kinds.index, _SKY_AXES)]
        )
        sky = 3600 * ((sky + 180) % 360 - 180)
        matrix = (sky[:, 1:] - sky[:, :1]) / step
        if not abs(np.linalg.det(matrix)) > 0:
            raise InputError("the WCS has no usable plate scale")
        cards = {key: meta[key] for key in CARDS if key in meta}
        center = middle - np.linalg.solve(matrix, sky[:, 0])
        return cls(shape, center, matrix, viewpoint or Viewpoint.in_wcs(wcs), cards)

    @classmethod
    def from_header(cls, header: Mapping[str, Any], shape: tuple[int, int]) -> "Disk":
        """The inverse of `header`, for our own files: it is fifty times faster than going through a WCS."""
        matrix = np.array([[header[f"CDELT{i}"] * header[f"PC{i}_{j}"] for j in (1, 2)] for i in (1, 2)])
        time = Time(header["DATE-OBS"], format="isot")
        viewpoint = Viewpoint(time, header["HGLN_OBS"], header["HGLT_OBS"], header["DSUN_OBS"], header.get("CARROFFS"))
        cards = {key: header[key] for key in CARDS if key in header}
        disk = cls(shape, np.array([header["CRPIX1"], header["CRPIX2"]]) - 1, matrix, viewpoint, cards)
        return disk.taken_as_right()

    def taken_as_right(self) -> "Disk":
        """The same grid, which is not to be held against the limb."""
        return replace(self, limb_check=LimbCheck(self.limb, None))

    def noting(self, **cards: Any) -> "Disk":
        """The same grid, with more `CARDS`."""
        return replace(self, cards={**self.cards, **cards})

    def showing_the_sun(self) -> "Disk":
        """The same grid, or an error if its image has contradicted it."""
        if self.limb_check is not None and self.limb_check.contradiction:
            raise InputError(self.limb_check.contradiction)
        return self

    @cached_property
    def scale(self) -> float:
        """Arcsec per pixel."""
        return float(np.sqrt(abs(np.linalg.det(self.matrix))))

    @property
    def limb(self) -> float:
        """The radius of the H-alpha limb in arcsec."""
        if self.limb_check is not None:
            return self.limb_check.radius
        return float(self.cards.get("HA_LIMB", TYPICAL_LIMB * self.viewpoint.solar_radius))

    def to_sky(self, pixels: np.ndarray) -> np.ndarray:
        """Helioprojective arcsec of pixel positions."""
        return (pixels - self.center) @ self.matrix.T

    def to_pixels(self, sky: np.ndarray) -> np.ndarray:
        """Pixel positions of helioprojective arcsec."""
        return sky @ np.linalg.inv(self.matrix).T + self.center

    def coords(self, pixels: np.ndarray) -> SkyCoord:
        """Pixel positions as coordinates."""
        sky = self.to_sky(pixels)
        return SkyCoord(sky[..., 0] * u.arcsec, sky[..., 1] * u.arcsec, frame=self.viewpoint.helioprojective)

    def pixels_of(self, coords: SkyCoord) -> np.ndarray:
        """Pixel positions of coordinates.

        Helioprojective coordinates without a distance, from the same line of sight, keep their place on the sky
        whatever their time, so that a path or box drawn on one image serves the next, off the limb too.
        """
        if not isinstance(coords, SkyCoord):
            raise InputError(f"expected a SkyCoord, but got {type(coords).__name__}")
        if not (isinstance(coords.frame, Helioprojective) and self._shares_line_of_sight(coords.observer)):
            coords = coords.transform_to(self.viewpoint.helioprojective)
        return self.to_pixels(np.stack([coords.Tx.arcsec, coords.Ty.arcsec], -1))

    def _shares_line_of_sight(self, observer: Any) -> bool:
        if observer is None or isinstance(observer, str):
            return observer in (None, "earth")
        view = Viewpoint.of(observer, self.viewpoint.time if observer.obstime is None else observer.obstime)
        return view.is_near(self.viewpoint) or (view.is_at_earth and self.viewpoint.is_at_earth)

    def mu(self, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> np.ndarray:
        """μ = √(1 − (r/R)²) with R the H-alpha limb, and 0 beyond it: on the whole grid, or at the given pixels."""
        if rows is None or columns is None:
            rows, columns = np.arange(self.shape[0])[:, None], np.arange(self.shape[1])
        x, y = (columns - self.center[0]).astype("f4"), (rows - self.center[1]).astype("f4")
        metric = (self.matrix.T @ self.matrix / self.limb**2).astype("f4")
        squared = (1 - metric[0, 0] * x * x) - metric[1, 1] * y * y
        if abs(metric[0, 1]) > 1e-5 * metric[0, 0]:
            squared -= 2 * metric[0, 1] * x * y
        return np.sqrt(np.maximum(squared, 0, out=squared), out=squared)

    def contains(self, pixels: np.ndarray) -> np.ndarray:
        """Whether pixel positions lie on the grid."""
        return ((pixels >= -0.5) & (pixels < np.array(self.shape[::-1]) - 0.5)).all(-1)

    def matches(self, other: "Disk") -> bool:
        """Whether the two grids have the same pixels at the same places on the Sun, to a quarter of a pixel."""
        corners = np.array([[0, 0], [self.shape[1], 0], [0, self.shape[0]]])
        turned = abs(self.viewpoint.days - other.viewpoint.days) * ROTATION_SPEED / self.scale
        shift = np.abs(other.to_pixels(self.to_sky(corners)) - corners).max()
        return bool(self.shape == other.shape and max(shift, turned) < 0.25)

    def binned(self, factor: int) -> "Disk":
        """The grid whose pixels are squares of ``factor`` of these; what is left over at the far edges is dropped."""
        shape = (self.shape[0] // factor, self.shape[1] // factor)
        return replace(self, shape=shape, center=(self.center + 0.5) / factor - 0.5, matrix=self.matrix * factor)

    def header(self) -> dict[str, Any]:
        """The cards of a standard solar WCS for this grid."""
        view = self.viewpoint
        steps = np.hypot(*self.matrix.T)
        header: dict[str, Any] = {"CTYPE1": "HPLN-TAN", "CTYPE2": "HPLT-TAN"}
        for axis in (0, 1):
            header |= {
                f"CUNIT{axis + 1}": "arcsec",
                f"CRPIX{axis + 1}": float(self.center[axis]) + 1,
                f"CRVAL{axis + 1}": 0.0,
                f"CDELT{axis + 1}": float(steps[axis]),
                f"PC{axis + 1}_1": float(self.matrix[axis, 0] / steps[axis]),
                f"PC{axis + 1}_2": float(self.matrix[axis, 1] / steps[axis]),
            }
        header |= {"DATE-OBS": view.isot, "MJD-OBS": view.days, "TIMESYS": "UTC"}
        header |= {"HGLN_OBS": view.longitude, "HGLT_OBS": view.latitude, "DSUN_OBS": view.distance}
        return header | {"RSUN_REF": SOLAR_RADIUS, "RSUN_OBS": view.solar_radius, **self.cards, "HA_LIMB": self.limb}

    @cached_property
    def wcs(self) -> WCS:
        """The grid's WCS."""
        return self.to_map(np.broadcast_to(0, self.shape)).wcs

    def to_map(self, data: np.ndarray, unit: u.UnitBase | None = None, **cards: Any) -> GenericMap:
        """A sunpy Map of ``data`` on this grid."""
        header = self.header() | {"NAXIS": 2, "NAXIS1": self.shape[1], "NAXIS2": self.shape[0]} | cards
        if unit is not None:
            header["BUNIT"] = unit.to_string()
        return DiskMap(data, header, limb_check=self.limb_check)


def rotation_matrix(north: float) -> np.ndarray:
    """From pixel to sky axes, where solar north lies ``north`` degrees anticlockwise of +y with row 0 at the bottom."""
    cos, sin = np.cos(np.radians(north)), np.sin(np.radians(north))
    return np.array([[cos, sin], [-sin, cos]])
