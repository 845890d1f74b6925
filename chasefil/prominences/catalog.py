"""The prominences of one frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import astropy.units as u
import numpy as np
from astropy.table import QTable
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from chasefil._util import plotting
from chasefil._util.columns import Heading, make_table
from chasefil._util.units import KM_PER_S
from chasefil.filaments.catalog import FilamentCatalog
from chasefil.filaments.columns import TIME
from chasefil.filaments.filament import Filament
from chasefil.geometry.disk import Disk

PROMINENCE_COLUMNS = {
    "label": Heading("The prominence's value in the frame's PROMINENCES image", kind=int),
    "position_angle": Heading("Of the centroid, anticlockwise from solar north, from 0 to 360", u.deg),
    "latitude": Heading("Heliographic latitude of the limb below the centroid", u.deg),
    "extent": Heading("The range of position angle that it spans", u.deg),
    "height": Heading("Of its top above the photosphere's limb, on the sky", u.arcsec),
    "area": Heading("Area on the sky, above the rim of spicules", u.arcsec**2),
}
_LINE = {
    "intensity": Heading("Peak of its mean line, less stray light, over the continuum at disk centre", u.one),
    "velocity": Heading("Of its mean line, from the cube's rest wavelength; positive is redshift", KM_PER_S),
    "doppler_width": Heading("Of its mean line, as observed", u.AA),
}
LINE_COLUMNS = {
    key: heading
    for name, own in _LINE.items()
    for key, heading in ((name, own), (f"{name}_error", Heading(f"Error (1 sigma) of the {name}", own.unit)))
}


@dataclass(frozen=True, eq=False, repr=False)
class Prominences(FilamentCatalog):
    """The result of `ProminenceFinder.detect`: a `FilamentCatalog` of what stands above the limb, the largest first."""

    #: ``clear``; or, where none could be seen, ``blanked`` or ``out of view``.
    sky: str = "clear"

    def __repr__(self) -> str:
        found = f"{len(self)} found" if self.sky == "clear" else f"none could be seen, as the sky is {self.sky}"
        return f"<Prominences at {self.time.isot}: {found}>"

    def rows(self) -> list[dict[str, Any]]:
        """Those of `to_table`, as plain numbers.

        :meta private:
        """
        return [
            _shape_of(one, self.disk) | {name: one.known[name] for name in one.known.keys() & LINE_COLUMNS}
            for one in self
        ]

    def to_table(self, cloud: None = None) -> QTable:  # type: ignore[override]
        """A row for each prominence; for a cube, with its line's parameters. ``meta["sky"]`` is `sky`.

        Parameters
        ----------
        cloud : None
            Prominences have no cloud fit.

        Returns
        -------
        astropy.table.QTable
        """
        has_line = any("velocity" in one.known for one in self)
        table = make_table(self.rows(), TIME | PROMINENCE_COLUMNS | (LINE_COLUMNS if has_line else {}))
        table.meta["sky"] = self.sky
        return table

    def plot(self, axes: Axes | None = None, names: Mapping[int, int | str] | None = None) -> Axes:
        """Draw the outlines: over the frame's own image, stretched to show the sky, or on the WCS axes of any Map.

        Parameters
        ----------
        axes : astropy.visualization.wcsaxes.WCSAxes, optional
            Those of any Map. By default, new ones.
        names : dict, optional
            The text to write beside each label.

        Returns
        -------
        astropy.visualization.wcsaxes.WCSAxes
        """
        if axes is None:
            axes = plotting.sky_axes(self.wcs if self.image is None else self.image.wcs)
            axes.set_title(self.time.isot)
            if self.image is not None:
                axes.imshow(
                    self.image.data, "gray", PowerNorm(0.5, 0, np.nanpercentile(self.image.data, 80)), origin="lower"
                )
        for one in self:
            for outline in one.outline_pixels():
                axes.plot(*outline.T, color="tab:orange", linewidth=0.7, transform=plotting.from_grid(axes, self.wcs))
            plotting.write_name(
                axes, one.pixels[-1], one.label if names is None else names.get(one.label, ""), self.wcs
            )
        return axes


def _shape_of(prominence: Filament, disk: Disk) -> dict[str, Any]:
    view, sky = disk.viewpoint, disk.to_sky(prominence.pixels) @ [-1j, 1]  # whose angle is the position angle
    angle = float(np.angle(sky.mean()))
    return {
        "time": view.isot,
        "label": prominence.label,
        "position_angle": np.degrees(angle) % 360,
        "latitude": np.degrees(np.arcsin(np.cos(angle) * np.cos(np.radians(view.latitude)))),
        "extent": np.degrees(np.ptp(np.angle(sky / sky.mean()))),
        "height": abs(sky).max() - view.solar_radius,
        "area": prominence.area.value,
    }
