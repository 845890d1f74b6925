"""A filament's spine and barbs on the sky."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import astropy.units as u
import numpy as np
from astropy.coordinates import SkyCoord
from astropy.wcs import WCS
from matplotlib.axes import Axes

from chasefil._util import plotting
from chasefil.filaments import curves
from chasefil.filaments.skeleton import center_line
from chasefil.geometry.disk import Disk


@dataclass(frozen=True, eq=False, repr=False)
class Barb:
    """A side branch of a filament."""

    #: Pixel positions (x, y) of the base, on the spine, and of the tip.
    pixels: np.ndarray
    #: The side to which it leaves the spine, like a slip road seen from above. It is the same from either end.
    bearing: Literal["left", "right"]
    disk: Disk

    def __repr__(self) -> str:
        return f"<Barb of {self.length:.1f}, bearing {self.bearing}>"

    @property
    def base(self) -> SkyCoord:
        """Where it leaves the spine."""
        return self.disk.coords(self.pixels[0])

    @property
    def tip(self) -> SkyCoord:
        """Its far end."""
        return self.disk.coords(self.pixels[1])

    @property
    def length(self) -> u.Quantity:
        """From base to tip, in arcsec."""
        return curves.arc_lengths(self.disk.to_sky(self.pixels))[-1] * u.arcsec


@dataclass(frozen=True, eq=False, repr=False)
class Spine:
    """The centre line of a filament, from its eastern tip to its western one."""

    #: Zero-based pixel positions (x, y), about a pixel apart.
    pixels: np.ndarray
    barbs: tuple[Barb, ...]
    #: Pixel positions (x, y) of the skeleton that it was drawn from.
    skeleton: np.ndarray
    disk: Disk

    @classmethod
    def of(cls, mask: np.ndarray, corner: np.ndarray, disk: Disk) -> "Spine":
        """The spine of a mask whose first pixel lies at ``corner`` (x, y) of a grid.

        :meta private:
        """
        line = center_line(mask, curves.SMOOTHING / disk.scale)
        pixels = line.points + corner
        (first, _), (last, _) = disk.to_sky(pixels[[0, -1]])
        pixels = pixels if first <= last else pixels[::-1]
        barbs = tuple(_barb(branch + corner, pixels, disk) for branch in line.branches)
        return cls(pixels, barbs, line.skeleton + corner, disk)

    def __repr__(self) -> str:
        return f"<Spine of {self.length:.1f} with {len(self.barbs)} barb(s)>"

    @cached_property
    def coords(self) -> SkyCoord:
        """Helioprojective points along it."""
        return self.disk.coords(self.pixels)

    @property
    def length(self) -> u.Quantity:
        """From tip to tip on the sky, in arcsec."""
        return curves.arc_lengths(self.disk.to_sky(self.pixels))[-1] * u.arcsec

    @property
    def wcs(self) -> WCS:
        """The WCS of `pixels`."""
        return self.disk.wcs

    def plot(self, axes: Axes | None = None, color: str = "tab:red") -> Axes:
        """Draw the spine and its barbs, on new WCS axes or on those of any Map.

        Parameters
        ----------
        axes : astropy.visualization.wcsaxes.WCSAxes, optional
            Those of any Map. By default, new ones.
        color : str
            Of the lines.

        Returns
        -------
        astropy.visualization.wcsaxes.WCSAxes
        """
        axes = plotting.sky_axes(self.disk.wcs, axes)
        for pixels, width in [(self.pixels, 1.2), *((barb.pixels, 0.7) for barb in self.barbs)]:
            axes.plot(*pixels.T, color=color, linewidth=width, transform=plotting.from_grid(axes, self.disk.wcs))
        return axes


def _barb(branch: np.ndarray, spine: np.ndarray, disk: Disk) -> Barb:
    base = int(np.linalg.norm(spine - branch[0], axis=1).argmin())
    # A skeleton's branch meets the trunk squarely and tugs at it, so both directions are taken from afar.
    reach = max(len(branch), 5)
    behind, ahead = disk.to_sky(spine[[max(base - reach, 0), min(base + reach, len(spine) - 1)]])
    middle, tip = disk.to_sky(branch[[(len(branch) - 1) // 3, -1]])
    along, outward = ahead - behind, tip - middle
    to_the_left = (outward @ curves.left_of(along)) * (outward @ along) > 0
    # Its base is where its own line, drawn back, crosses the spine.
    near = spine[max(base - reach // 2, 0) : base + reach // 2]
    miss = abs((disk.to_sky(near) - tip) @ curves.left_of(outward))
    return Barb(np.array([near[miss.argmin()], branch[-1]]), "left" if to_the_left else "right", disk)
