"""What tracking keeps of each catalogue: shapes, and no images."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from chasefil.filaments.catalog import FilamentCatalog
from chasefil.filaments.filament import Filament
from chasefil.geometry.disk import Disk
from chasefil.geometry.orientation import UPRIGHT, Orientation
from chasefil.geometry.rotation import Anchors
from chasefil.geometry.viewpoint import Viewpoint
from chasefil.preprocessing.darkness import Darkness

FILAMENT_RADIUS = 1.02  # solar radii: filaments float 10 to 20 Mm above the photosphere
SPACING = 3.0  # arcsec between the points that stand for a shape
LOST_STEP = 16  # pixels between the samples kept of a frame's lost regions
#: A filament is remembered for so many frames or so many days, whichever is longer.
REMEMBERED_FRAMES, REMEMBERED_DAYS = 4, 0.75
LONGEST_GAP = 6.0  # days, beyond which filaments change too much to be known again


class Sighting(NamedTuple):
    """A filament in a frame, and a node of the lineage graph. Frames count from 0 in the order given."""

    frame: int
    label: int


#: The track of each label in one frame; 0 is none.
Names = dict[int, int]
#: A label, and the earlier sighting that it came from.
Parent = tuple[int, Sighting]


@dataclass(frozen=True, eq=False)
class Frame:
    """One catalogue, with its number."""

    number: int
    filaments: tuple[Filament, ...]
    disk: Disk
    suspect: bool
    lost: np.ndarray | None
    darkness: Darkness | None
    #: What has been done to the grid that the input stated.
    orientation: Orientation = UPRIGHT

    @classmethod
    def of(cls, number: int, catalog: FilamentCatalog, orientation: Orientation = UPRIGHT) -> "Frame":
        """Strip down a catalogue that has been given ``orientation`` already."""
        lost = None if catalog.lost is None else catalog.lost[::LOST_STEP, ::LOST_STEP].copy()
        suspect = bool(catalog.problems)
        return cls(number, catalog.filaments, catalog.disk, suspect, lost, catalog.darkness, orientation)

    def oriented(self, orientation: Orientation) -> "Frame":
        """The same frame, with this correction in place of its own."""
        if orientation == self.orientation:
            return self
        disk = replace(self.disk, matrix=orientation.matrix @ self.orientation.matrix.T @ self.disk.matrix)
        filaments = tuple(filament.on(disk) for filament in self.filaments)
        return replace(self, filaments=filaments, disk=disk, orientation=orientation)

    @property
    def turn(self) -> float:
        """Degrees by which north lay anticlockwise of where the input put it."""
        return self.orientation.turn

    @property
    def viewpoint(self) -> Viewpoint:
        """Where and when it was seen from."""
        return self.disk.viewpoint

    @cached_property
    def shapes(self) -> dict[int, np.ndarray]:
        """By label, each filament's `points_of`."""
        return {filament.label: points_of(filament) for filament in self.filaments}

    @cached_property
    def tree(self) -> KDTree:
        """Of all the `shapes`."""
        return KDTree(np.vstack([np.zeros((0, 2)), *self.shapes.values()]))

    def shows(self, sky: np.ndarray) -> np.ndarray:
        """Whether points lie in the field of view, and not in a lost region."""
        pixels = self.disk.to_pixels(sky)
        shown = self.disk.contains(pixels)
        if self.lost is not None:
            columns, rows = (pixels[shown] // LOST_STEP).clip(0).astype(int).T
            shown[shown] = ~self.lost[rows, columns]
        return shown

    def packed(self) -> bytes:
        """All that tracking reads of it, for `unpacked`."""
        darkness = self.darkness
        record = {
            "header": self.disk.header() | {"CARROFFS": self.viewpoint.carrington_offset},
            "shape": self.disk.shape,
            "suspect": self.suspect,
            "orientation": self.orientation,
            "darkness": darkness and (darkness.shape, darkness.factor),
            "filaments": [
                (one.label, [(side.start, side.stop) for side in one.box], one.known.get("fast_share", 0))
                for one in self.filaments
            ],
        }
        parts = (
            json.dumps(record, default=np.generic.item).encode(),
            b"".join(one.packed_mask.tobytes() for one in self.filaments),
            darkness.packed if darkness else b"",
        )
        file = io.BytesIO()
        lost = np.zeros(0, bool) if self.lost is None else self.lost
        np.savez_compressed(file, *(np.frombuffer(part, "u1") for part in parts), lost)
        return file.getvalue()

    @classmethod
    def unpacked(cls, number: int, packed: bytes) -> "Frame":
        """The inverse of `packed`."""
        with np.load(io.BytesIO(packed)) as arrays:
            text, masks, levels, lost = arrays.values()
        record, filaments, start = json.loads(text.tobytes()), [], 0
        disk = Disk.from_header(record["header"], tuple(record["shape"]))
        for label, (rows, columns), fast in record["filaments"]:
            shape = rows[1] - rows[0], -((columns[0] - columns[1]) // 8)
            mask = masks[start : (start := start + shape[0] * shape[1])].reshape(shape)
            filaments.append(Filament(label, (slice(*rows), slice(*columns)), mask, disk, {"fast_share": fast}))
        darkness = record["darkness"] and Darkness(levels.tobytes(), *record["darkness"])
        lost, orientation = lost if lost.size else None, Orientation(*record["orientation"])
        return cls(number, tuple(filaments), disk, record["suspect"], lost, darkness, orientation)


def points_of(filament: Filament) -> np.ndarray:
    """Evenly spread points of a filament in arcsec. Those of a prominence are drawn in to the globe's edge."""
    sky = filament.disk.to_sky(filament.pixels)
    sky = sky[np.unique(np.floor(sky / SPACING) @ [1, 1e4], return_index=True)[1]]
    edge = 0.999 * FILAMENT_RADIUS * filament.disk.viewpoint.solar_radius
    return sky * (edge / np.maximum(np.hypot(*sky.T), edge))[:, None]


def anchors_of(filaments: Sequence[Filament]) -> Anchors:
    """The points of some filaments of one frame, set to turn with the Sun."""
    return Anchors.at(np.vstack(list(map(points_of, filaments))), filaments[0].disk.viewpoint, FILAMENT_RADIUS)


def tolerance(days: np.ndarray | float) -> np.ndarray:
    """How far, in arcsec, a filament may stray from its predicted place: a random walk on top of the pointing."""
    return 4 + 14 * np.sqrt(np.abs(days))


def remembered(frames: np.ndarray | int, days: np.ndarray | float) -> np.ndarray:
    """Whether a filament last seen this many frames and days away can still be known again."""
    apart: Any = abs(days)
    return np.asarray(((frames <= REMEMBERED_FRAMES) | (apart <= REMEMBERED_DAYS)) & (apart <= LONGEST_GAP))
