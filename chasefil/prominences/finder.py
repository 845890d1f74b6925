"""From an observation to its prominences."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import astropy.units as u
import cv2
import numpy as np
from sunpy.map import GenericMap

from chasefil._util.boxes import grown
from chasefil._util.units import SQUARE_ARCSEC, check_settings, value_in
from chasefil.cube import HalphaCube
from chasefil.exceptions import InputError
from chasefil.filaments.curves import left_of, principal_axis
from chasefil.filaments.filament import Filament
from chasefil.prominences.catalog import Prominences
from chasefil.prominences.lines import lines_of
from chasefil.prominences.sky import search_sky
from chasefil.readers.observations import disk_of, image_of, pixels_of_map

GAP = 12.0  # arcsec: pieces this close are one prominence
#: A faulty place on a slit, or the edge of a field, draws a line that is within so many arcsec (rms) of straight, so
#: many times longer than wide, and so many arcsec tall. Only a low hedge along the limb is as straight.
RULED_STRAYING, RULED_ELONGATION, RULED_HEIGHT = 3.5, 6.0, 60.0


@dataclass(frozen=True)
class ProminenceFinder:
    """Finds the filaments that stand above the limb, by their brightness over the sky at the same height.

    Parameters
    ----------
    min_area : Quantity
        The area on the sky below which a feature is left out.

    Notes
    -----
    :doc:`/background/classes` gives the method.
    """

    min_area: u.Quantity[SQUARE_ARCSEC] = field(default_factory=lambda: 150 * SQUARE_ARCSEC)

    def __post_init__(self) -> None:
        check_settings(self)

    def detect(self, observation: HalphaCube | GenericMap) -> Prominences:
        """The prominences in the line-centre image, up to 300″ above the limb.

        Parameters
        ----------
        observation : HalphaCube or sunpy.map.GenericMap
            For a cube, a Gaussian is fitted to each one's mean line, less the stray light of the sky beside it.

        Returns
        -------
        Prominences
            Its ``sky`` says whether any could have been seen.
        """
        if not isinstance(observation, HalphaCube | GenericMap):
            raise InputError(f"detect takes a HalphaCube or a Map, not a {type(observation).__name__}")
        return self.in_image(image_of(observation), observation if isinstance(observation, HalphaCube) else None)

    def in_image(self, image: GenericMap, cube: HalphaCube | None = None) -> Prominences:
        """As `detect`, where the line-centre ``image`` of a ``cube`` is at hand already.

        Parameters
        ----------
        image : sunpy.map.GenericMap
            At line centre.
        cube : HalphaCube, optional
            For the parameters of the line.

        Returns
        -------
        Prominences
        """
        disk = disk_of(image).showing_the_sun()
        mask, state = search_sky(pixels_of_map(image), disk)
        found = [Filament.of_pixels(0, pixels, disk) for pixels in _groups(mask, GAP / 2 / disk.scale)]
        least = value_in(self.min_area, SQUARE_ARCSEC, "min_area")
        found = [one for one in found if one.area.value >= least and not _is_ruled(one)]
        found.sort(key=lambda one: -one.area.value)
        lines = [{}] * len(found) if cube is None else lines_of(cube, found, mask)
        pairs = enumerate(zip(found, lines, strict=True), 1)
        # A sky that is clipped to black still shows bright prominences. One that shows nothing at all says nothing.
        state = {"featureless": "clear" if found else "blanked"}.get(state, state)
        return Prominences(tuple(replace(one, label=n, known=line) for n, (one, line) in pairs), disk, image, sky=state)


def _groups(mask: np.ndarray, reach: float) -> Iterator[np.ndarray]:
    """The pixels (x, y) of each set of pieces that touch when they are grown by ``reach`` pixels."""
    if mask.any():
        groups, pixels = cv2.connectedComponents(grown(mask, reach).view("u1"))[1], np.flatnonzero(mask)
        owners = groups.take(pixels)
        for group in np.unique(owners):
            yield np.stack(np.divmod(pixels[owners == group], mask.shape[1])[::-1], 1)


def _is_ruled(piece: Filament) -> bool:
    sky = piece.disk.to_sky(piece.pixels)
    axis, elongation = principal_axis(sky)
    is_straight = elongation > RULED_ELONGATION and np.std(sky @ left_of(axis)) < RULED_STRAYING
    return bool(is_straight and np.hypot(*sky.T).max() > piece.disk.limb + RULED_HEIGHT)
