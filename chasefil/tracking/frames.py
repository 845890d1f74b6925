"""What tracking keeps of each catalogue: shapes, and no images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from chasefil.filaments.catalog import FilamentCatalog
from chasefil.filaments.filament import Filament
from chasefil.geometry.disk import Disk, rotation_matrix
from chasefil.geometry.rotation import Anchors
from chasefil.geometry.viewpoint import Viewpoint
from chasefil.preprocessing.darkness import Darkness

FILAMENT_RADIUS = 1.02  # solar radii: filaments float 10 to 20 Mm above the photosphere
SPACING = 3.0  # arcsec between the points that stand for a shape
LOST_STEP = 16  # pixels between the samples kept of a frame's lost regions
LONGEST_GAP = 6.0  # days, beyond which filaments change too much to be known again


class Sighting(NamedTuple):
    """A filament in a frame, and a node of the lineage graph. Frames count from 0 in the order given."""

    frame: int
    label: int


@dataclass(frozen=True, eq=False)
class Frame:
    """One catalogue, with its place in the input."""

    number: int
    filaments: tuple[Filament, ...]
    disk: Disk
    suspect: bool
    lost: np.ndarray | None
    darkness: Darkness | None
    #: Degrees by which ``disk`` has been turned from that of the filaments, to fit the other frames.
    turn: float = 0.0

    @classmethod
    def of(cls, number: int, catalog: FilamentCatalog) -> "Frame":
        """Strip a catalogue down."""
        lost = None if catalog.lost is None else catalog.lost[::LOST_STEP, ::LOST_STEP].copy()
        return cls(number, catalog.filaments, catalog.disk, bool(catalog.problems), lost, catalog.darkness)

    def turned(self, turn: float) -> "Frame":
        """The same frame, if north lies ``turn`` degrees from where its WCS says, towards the east."""
        return replace(self, disk=replace(self.disk, matrix=rotation_matrix(turn) @ self.disk.matrix), turn=turn)

    @property
    def viewpoint(self) -> Viewpoint:
        """Where and when it was seen from."""
        return self.disk.viewpoint

    def shows(self, sky: np.ndarray) -> np.ndarray:
        """Whether points lie in the field of view, and not in a lost region."""
        pixels = self.disk.to_pixels(sky)
        shown = self.disk.contains(pixels)
        if self.lost is not None:
            columns, rows = (pixels[shown] // LOST_STEP).clip(0).astype(int).T
            shown[shown] = ~self.lost[rows, columns]
        return shown


@dataclass(frozen=True)
class Links:
    """A method's verdict: the track of each sighting that has one, and which sighting came from which."""

    tracks: dict[Sighting, int]
    edges: list[tuple[Sighting, Sighting]]


def points_of(filament: Filament, disk: Disk) -> np.ndarray:
    """Evenly spread points of a filament in arcsec. Those of a prominence are drawn in to the globe's edge."""
    sky = disk.to_sky(filament.pixels)
    sky = sky[np.unique(np.floor(sky / SPACING) @ [1, 1e4], return_index=True)[1]]
    edge = 0.999 * FILAMENT_RADIUS * disk.viewpoint.solar_radius
    return sky * (edge / np.maximum(np.hypot(*sky.T), edge))[:, None]


def anchors_of(filaments: Sequence[Filament], disk: Disk) -> Anchors:
    """The points of some filaments of one frame, set to turn with the Sun."""
    points = np.vstack([points_of(filament, disk) for filament in filaments])
    return Anchors.at(points, disk.viewpoint, FILAMENT_RADIUS)


def tolerance(days: np.ndarray | float) -> np.ndarray:
    """How far, in arcsec, a filament may stray from its predicted place: a random walk on top of the pointing."""
    return 4 + 14 * np.sqrt(np.abs(days))


def remembered(frames: np.ndarray | int, days: np.ndarray | float) -> np.ndarray:
    """Whether a filament last seen this many frames and days ago can still be known again."""
    return np.logical_and(np.logical_or(frames <= 4, days <= 0.75), days <= LONGEST_GAP)
