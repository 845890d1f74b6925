"""The filaments of one frame."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self, overload

import numpy as np
from astropy.table import QTable
from astropy.time import Time
from astropy.wcs import WCS
from matplotlib.axes import Axes
from scipy import ndimage
from sunpy.map import GenericMap

from chasefil._util import plotting
from chasefil._util.columns import html_of, make_table
from chasefil._util.files import PathLike
from chasefil._util.units import other_wavelength
from chasefil.cube import HalphaCube
from chasefil.exceptions import InputError
from chasefil.filaments.chirality import Fibrils
from chasefil.filaments.columns import CLASS_COLUMNS, CLOUD_COLUMNS, LABEL, RELIABILITY_COLUMNS, SHAPE_COLUMNS, TIME
from chasefil.filaments.filament import Filament
from chasefil.filaments.masks import check_lies_on_dark, labels_of
from chasefil.filaments.plage import Plage
from chasefil.geometry.disk import Disk
from chasefil.preprocessing.darkness import Darkness
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.preprocessing.quality import problems_of
from chasefil.readers.images import read_mask_values
from chasefil.readers.observations import disk_of, image_of, mask_values, pixels_of_map


class Summarises(Protocol):
    """A result that adds columns to a catalogue, as `chasefil.CloudFit` does."""

    def summary(self, filament: Filament) -> dict[str, float]:
        """Its values for one filament."""


def filaments_in(labels: np.ndarray, disk: Disk) -> tuple[Filament, ...]:
    """The filaments of a label image, in order of label."""
    return tuple(
        Filament(label, box, np.packbits(labels[box] == label, axis=1), disk)
        for label, box in enumerate(ndimage.find_objects(labels), 1)
        if box is not None
    )


@dataclass(frozen=True, eq=False, repr=False)
class FilamentCatalog:
    """A sequence of the `Filament` objects in one frame, from `FilamentSegmenter.detect` or `from_mask`."""

    filaments: tuple[Filament, ...]
    disk: Disk
    #: The line-centre image, where it is at hand.
    image: GenericMap | None = None
    #: The reasons not to trust the frame, which keep it out of tracks.
    problems: tuple[str, ...] = ()
    #: The pixels on the disk that hold no measurement, if there are any.
    lost: np.ndarray | None = None
    meta: Mapping[str, Any] = field(default_factory=dict)
    #: How dark the image is, by which tracking tells a filament that was missed from one that is gone.
    darkness: Darkness | None = None

    @classmethod
    def from_mask(cls, mask: PathLike | np.ndarray | GenericMap, image: GenericMap | HalphaCube) -> "FilamentCatalog":
        """A catalogue from anyone's mask, prominences included.

        Parameters
        ----------
        mask
            A picture or FITS file, or an array or Map on the grid of ``image``. With one value above zero, or with
            shades of paint, it is split into filaments. With several, each value is one filament's label.
        image
            The observation. Its WCS is held against the limb, as in detection.

        Returns
        -------
        FilamentCatalog

        Raises
        ------
        chasefil.InputError
            If the mask lies on no dark pixels, as an array from a picture does until it is flipped.
        """
        image = image_of(image)
        disk, data = disk_of(image), pixels_of_map(image)
        labels = labels_of(
            mask_values(read_mask_values(mask) if isinstance(mask, str | os.PathLike) else mask, image, disk), disk
        )
        catalog = cls(filaments_in(labels, disk), disk, image)
        try:
            flat = FlatImage.on_disk(data, disk)
        except InputError:  # a field beyond the limb has no quiet Sun
            return catalog
        darkness = Darkness.of(flat)
        if other_wavelength(image.meta) is None:
            check_lies_on_dark(labels, disk, darkness)
        return replace(catalog, darkness=darkness).with_contrast(flat)

    @classmethod
    def judged(
        cls, filaments: tuple[Filament, ...], image: GenericMap, flat: FlatImage, **meta: Any
    ) -> "FilamentCatalog":
        """A catalogue that knows what is wrong with its flattened image, and how dark that is.

        :meta private:
        """
        lost = np.logical_and(flat.disk.mu(), ~flat.usable) if flat.losses else None
        meta["usable_share"] = flat.usable_share
        catalog = cls(filaments, flat.disk, image, tuple(problems_of(flat)), lost, meta, Darkness.of(flat))
        return catalog.with_contrast(flat)

    def with_values(self, values: list[dict[str, float]]) -> "FilamentCatalog":
        """A copy in which each filament knows more of its row of the table.

        :meta private:
        """
        pairs = zip(self.filaments, values, strict=True)
        return replace(self, filaments=tuple(one.knowing(new) for one, new in pairs))

    def with_contrast(self, flat: FlatImage) -> "FilamentCatalog":
        """A copy whose filaments know their contrast in a flattened image, and the fibrils and plage around them.

        :meta private:
        """
        fibrils, plage, taken = Fibrils.of(flat) if self else None, Plage.of(flat), self.to_mask()
        values = [
            {
                "contrast": float(flat.unmasked[one.box][one.mask].mean()) - 1,
                "skew": fibrils.skew(one, taken) if fibrils else np.nan,
                "plage": plage.share_around(one),
            }
            for one in self
        ]
        return self.with_values(values)

    def with_cloud(self, cloud: Summarises) -> "FilamentCatalog":
        """A copy whose filaments know their velocities, for the table and for the tracker to tell eruptions.

        Parameters
        ----------
        cloud : CloudFit
            A fit of these filaments.

        Returns
        -------
        FilamentCatalog
        """
        return self.with_values([cloud.summary(filament) for filament in self])

    def __len__(self) -> int:
        return len(self.filaments)

    def __iter__(self) -> Iterator[Filament]:
        return iter(self.filaments)

    @overload
    def __getitem__(self, index: int) -> Filament: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | np.ndarray) -> Self: ...
    def __getitem__(self, index: int | slice | Sequence[int] | np.ndarray) -> Filament | Self:
        """A filament by its position from 0; or a smaller catalogue by a slice, positions or a boolean array."""
        chosen = np.arange(len(self))[index]
        if chosen.ndim == 0:
            return self.filaments[chosen]
        return replace(self, filaments=tuple(self.filaments[position] for position in chosen))

    def __repr__(self) -> str:
        suspect = f"; suspect: {'; '.join(self.problems)}" if self.problems else ""
        return f"<FilamentCatalog of {len(self)} filament(s) at {self.time.isot}{suspect}>"

    def _repr_html_(self) -> str:
        return html_of(self, self.to_table())

    @property
    def time(self) -> Time:
        """The start of the observation."""
        return self.disk.viewpoint.time

    @property
    def wcs(self) -> WCS:
        """The frame's WCS."""
        return self.disk.wcs

    @property
    def labels(self) -> GenericMap:
        """A Map of each pixel's label; 0 is no filament."""
        labels = np.zeros(self.disk.shape, "i4")
        for filament in self:
            labels[filament.box][filament.mask] = filament.label
        return self.disk.to_map(labels)

    def to_mask(self) -> np.ndarray:
        """All the filaments' pixels, as a boolean array.

        Returns
        -------
        numpy.ndarray
        """
        mask = np.zeros(self.disk.shape, bool)
        for filament in self:
            mask[filament.box] |= filament.mask
        return mask

    def to_table(self, cloud: Summarises | None = None) -> QTable:
        """A row for each filament. With a `~chasefil.CloudFit`, its velocity columns too.

        Parameters
        ----------
        cloud : CloudFit, optional
            A fit of these filaments.

        Returns
        -------
        astropy.table.QTable
        """
        rows = [filament.measurements() for filament in (self if cloud is None else self.with_cloud(cloud))]
        has_cloud = cloud is not None or any("velocity" in row for row in rows)
        table = make_table(
            rows,
            TIME | LABEL | SHAPE_COLUMNS | RELIABILITY_COLUMNS | CLASS_COLUMNS | (CLOUD_COLUMNS if has_cloud else {}),
        )
        table.meta.update(self.meta)
        return table

    def plot(self, axes: Axes | None = None, names: Mapping[int, int | str] | None = None) -> Axes:
        """Draw the outlines and spines: over the frame's own image, or on the WCS axes of any Map.

        ``names`` gives the text to write beside each label; by default, the label itself.

        Parameters
        ----------
        axes : astropy.visualization.wcsaxes.WCSAxes, optional
            Those of any Map. By default, new ones.
        names : dict, optional
            By label.

        Returns
        -------
        astropy.visualization.wcsaxes.WCSAxes
        """
        if axes is None:
            axes = plotting.sky_axes(self.wcs if self.image is None else self.image.wcs)
            axes.set_title(self.time.isot)
            if self.image is not None:
                plotting.draw_map(axes, self.image)
        for filament in self:
            filament.plot(axes)
            if name := (filament.label if names is None else names.get(filament.label)):
                plotting.write_name(axes, filament.spine().pixels[-1], name, self.wcs)
        return axes
