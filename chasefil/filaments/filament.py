"""One filament in one frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.time import Time
from astropy.wcs import WCS
from matplotlib.axes import Axes
from skimage.measure import find_contours
from sunpy.map import GenericMap

from chasefil._util import plotting
from chasefil._util.boxes import Box, widened
from chasefil._util.units import SQUARE_ARCSEC, quantity_input
from chasefil.filaments import curves
from chasefil.filaments.classes import ODDS_PER_BARB, ODDS_PER_SIGMA, chirality_of, kind_of
from chasefil.filaments.columns import SHAPE_COLUMNS
from chasefil.filaments.spine import Spine
from chasefil.filaments.straightening import Strip, straighten
from chasefil.geometry.disk import Disk
from chasefil.geometry.viewpoint import ARCSEC, SOLAR_RADIUS, unit_vectors

NEAR_LIMB = 0.95  # solar radii


@dataclass(frozen=True, eq=False, repr=False)
class Filament:
    """One connected piece of a mask, or pieces that plainly continue one another.

    It holds only its own pixels, packed, and no image, so that years of them fit in memory.
    """

    label: int
    #: The rows and columns of the frame that it spans.
    box: Box
    packed_mask: np.ndarray
    disk: Disk
    #: Catalogue values that are already known, in the catalogue's units. Those of its shape follow from the mask.
    known: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of_pixels(cls, label: int, pixels: np.ndarray, disk: Disk) -> "Filament":
        """From the positions (x, y) of its pixels.

        :meta private:
        """
        (left, bottom), (right, top) = pixels.min(0).tolist(), (pixels.max(0) + 1).tolist()
        mask = np.zeros((top - bottom, right - left), bool)
        mask[pixels[:, 1] - bottom, pixels[:, 0] - left] = True
        return cls(label, (slice(bottom, top), slice(left, right)), np.packbits(mask, axis=1), disk)

    def __repr__(self) -> str:
        x, y = self.disk.to_sky(self.pixels.mean(0))
        return f"<Filament {self.label} of {self.area:.0f} at ({x:.0f}, {y:.0f}) arcsec, {self.time.isot}>"

    @property
    def mask(self) -> np.ndarray:
        """Its pixels within `box`."""
        return np.unpackbits(self.packed_mask, axis=1, count=self.box[1].stop - self.box[1].start).view(bool)

    @property
    def _corner(self) -> np.ndarray:
        return np.array([self.box[1].start, self.box[0].start])

    @property
    def pixels(self) -> np.ndarray:
        """Zero-based positions (x, y) of its pixels in the frame."""
        return np.argwhere(self.mask)[:, ::-1] + self._corner

    def on(self, disk: Disk) -> "Filament":
        """The same pixels on a corrected grid, where their shape is measured anew.

        :meta private:
        """
        known = {name: value for name, value in self.known.items() if name not in SHAPE_COLUMNS or name == "contrast"}
        return replace(self, disk=disk, known=known)

    def knowing(self, values: Mapping[str, Any]) -> "Filament":
        """A copy that knows more of its row of the table.

        :meta private:
        """
        copy = replace(self, known={**self.known, **values})
        vars(copy).update({name: vars(self)[name] for name in vars(self).keys() & {"_spine", "_shape"}})
        return copy

    def to_mask(self) -> np.ndarray:
        """Its pixels, as a boolean array of the whole frame.

        Returns
        -------
        numpy.ndarray
        """
        mask = np.zeros(self.disk.shape, bool)
        mask[self.box] = self.mask
        return mask

    @property
    def time(self) -> Time:
        """The start of the observation."""
        return self.disk.viewpoint.time

    @property
    def wcs(self) -> WCS:
        """The frame's WCS."""
        return self.disk.wcs

    @property
    def area(self) -> u.Quantity:
        """On the sky, in arcsec²."""
        return int(np.bitwise_count(self.packed_mask).sum()) * self.disk.scale**2 << SQUARE_ARCSEC

    @property
    def position(self) -> SkyCoord:
        """The helioprojective centroid."""
        return self.disk.coords(self.pixels.mean(0))

    def surroundings(self, margin: float = 20) -> Box:
        """`box`, widened by ``margin`` arcsec.

        Parameters
        ----------
        margin : float
            In arcsec.

        Returns
        -------
        tuple of slice

        :meta private:
        """
        return widened(self.box, int(margin / self.disk.scale) + 1, self.disk.shape)

    def outline_pixels(self) -> list[np.ndarray]:
        """Closed curves of pixel positions (x, y) around each piece and hole.

        Returns
        -------
        list of numpy.ndarray
        """
        contours = find_contours(np.pad(self.mask, 1), 0.5, fully_connected="high")
        return [contour[:, ::-1] - 1 + self._corner for contour in contours]

    def outlines(self) -> list[SkyCoord]:
        """Closed curves around each piece and hole, as coordinates that draw on any Map.

        Returns
        -------
        list of SkyCoord
        """
        return [self.disk.coords(pixels) for pixels in self.outline_pixels()]

    @cached_property
    def _spine(self) -> Spine:
        return Spine.of(self.mask, self._corner, self.disk)

    def spine(self) -> Spine:
        """Its centre line from tip to tip, across any gaps, with its barbs.

        Returns
        -------
        Spine

        References
        ----------
        - Zheng et al. (2024), ApJ 965, 150, doi:10.3847/1538-4357/ad2be9

        Examples
        --------
        >>> import chasefil
        >>> from chasefil.simulation import SimulatedSun
        >>> scan = SimulatedSun(filaments=1).scan(binning=8)
        >>> spine = chasefil.FilamentCatalog.from_mask(scan.labels, scan.image())[0].spine()
        >>> print(spine.length.round(-2), spine.coords[0].Tx < spine.coords[-1].Tx)
        400.0 arcsec True
        """
        return self._spine

    @quantity_input
    def straighten(
        self, image: GenericMap, path: SkyCoord | None = None, width: u.Quantity[u.arcsec] | None = None
    ) -> Strip:
        """Unroll any Map along the spine, or along ``path``.

        ``width`` is the strip's full width as an angle. By default the strip reaches twice the filament's mean
        width to either side, as in Zheng et al. (2024).

        Parameters
        ----------
        image : sunpy.map.GenericMap
            Of any quantity, on any grid.
        path : SkyCoord, optional
            Two points or more.
        width : Quantity, optional
            An angle.

        Returns
        -------
        Strip
        """
        width = 4 * self.area / self.spine().length if width is None else width
        return straighten(image, self.spine().coords if path is None else path, width)

    def measurements(self) -> dict[str, float]:
        """Its row of the catalogue, as plain numbers in the units of `FilamentCatalog.to_table`.

        Returns
        -------
        dict
        """
        shape = {} if "length" in self.known else self._shape
        row = {"time": self.disk.viewpoint.isot, "label": self.label, **shape, **self.known}
        if "plage" in row:
            # The skew is kept as the pixels run, so that it holds when a frame proves to be mirrored.
            skew = row["skew"] * np.sign(np.linalg.det(self.disk.matrix))
            row["odds"] = ODDS_PER_SIGMA * skew + ODDS_PER_BARB * (row["right_barbs"] - row["left_barbs"])
            row |= chirality_of(row["odds"]) | {"kind": kind_of(row["plage"], row["latitude"])}
        return row

    @cached_property
    def _shape(self) -> dict[str, Any]:
        view, spine = self.disk.viewpoint, self.spine()
        sky = self.disk.to_sky(self.pixels)
        area, length = self.area.value, spine.length.value
        longitude, latitude, _ = view.to_globe(sky.mean(0))
        mu = view.to_globe(sky)[2]
        pixel_size = self.disk.scale * ARCSEC * (view.distance - SOLAR_RADIUS * mu)
        spine_longitude, spine_latitude, _ = view.to_globe(self.disk.to_sky(spine.pixels))
        on_globe = unit_vectors(spine_longitude, spine_latitude)
        bearings = [barb.bearing for barb in spine.barbs]
        return {
            **dict(zip("xy", sky.mean(0), strict=True)),
            "length": length,
            "area": area,
            "width": area / length,
            "longitude": longitude,
            "latitude": latitude,
            "carrington_longitude": (longitude + view.carrington_offset) % 360,
            "surface_length": curves.arc_lengths(on_globe)[-1] * SOLAR_RADIUS / 1e6,
            "surface_area": (pixel_size**2 / mu).sum() / 1e12,
            "tilt": _tilt(on_globe, float(longitude), float(latitude)),
            "left_barbs": bearings.count("left"),
            "right_barbs": bearings.count("right"),
            "near_limb": bool(np.hypot(*sky.T).max() > NEAR_LIMB * view.solar_radius),
        }

    def plot(self, axes: Axes | None = None, color: str = "tab:cyan") -> Axes:
        """Draw the outline and the spine, on new WCS axes or on those of any Map.

        Parameters
        ----------
        axes : astropy.visualization.wcsaxes.WCSAxes, optional
            Those of any Map. By default, new ones.
        color : str
            Of the outline.

        Returns
        -------
        astropy.visualization.wcsaxes.WCSAxes
        """
        axes = plotting.sky_axes(self.wcs, axes)
        for outline in self.outline_pixels():
            axes.plot(*outline.T, color=color, linewidth=0.7, transform=plotting.from_grid(axes, self.wcs))
        return self.spine().plot(axes)


def _tilt(spine: np.ndarray, longitude: float, latitude: float) -> float:
    """The angle of the spine's main axis from the parallel of latitude, in the plane that touches the Sun there."""
    west, north = unit_vectors(np.array([longitude + 90, longitude]), np.array([0, latitude + 90]))
    flat = spine @ np.c_[west, north]
    flat = flat[np.isfinite(flat).all(1)]
    if len(flat) < 2:
        return np.nan
    along_west, along_north = curves.principal_axis(flat)[0]
    return float(90 - (90 - np.degrees(np.arctan2(along_north, along_west))) % 180)
