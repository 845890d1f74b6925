"""What a frame shows at the place to which rotation carries a filament."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from chasefil.filaments.filament import Filament
from chasefil.geometry.rotation import Anchors
from chasefil.tracking.frames import FILAMENT_RADIUS, SPACING, Frame, tolerance
from chasefil.tracking.misalignment import pointing_jump

LIMB_MU = 0.35  # about 70 degrees from disk centre, beyond which filaments come and go by projection alone
IN_VIEW = 0.8  # the share of a place that must fall on usable pixels
OCCUPIED = 0.5  # the share of a place that detections must cover
#: A place is still dark if it keeps this share of the filament's darkness: an emptied channel is somewhat dark too.
STILL_DARK = 0.3
#: In real CHASE and BBSO frames, about one empty place in a hundred, of over 1,000 arcsec², is this dark by chance.
CHANCE_DARKNESS = 0.7
HEIGHT_ERROR = 30.0  # arcsec: the tops of tall filaments stand this far above the globe that they are turned on
NEIGHBOURHOOD = 3.0  # times the drift, within which a filament that has changed its shape is still found
#: Arcsec. Points in neighbouring cells of this size belong to one part.
PART_CELL = 26.0


@dataclass(frozen=True, eq=False)
class Footprint:
    """Evenly spread points, in arcsec, of a filament or a part of one, to be looked for in other frames."""

    sky: np.ndarray
    area: float
    frame: Frame

    @classmethod
    def of(cls, pieces: Sequence[Filament], frame: Frame) -> "Footprint":
        """Of some of a frame's filaments."""
        sky = np.vstack([np.zeros((0, 2)), *(frame.shapes[one.label] for one in pieces)])
        return cls(sky, sum(float(one.area.value) for one in pieces), frame)

    def part(self, chosen: np.ndarray) -> "Footprint":
        """Some of its points."""
        return Footprint(self.sky[chosen], self.area * float(chosen.mean()), self.frame)

    def area_near(self, sky: np.ndarray, reach: float) -> float:
        """Of what lies within ``reach`` arcsec of some points."""
        return self.part(KDTree(sky).query(self.sky)[0] < reach).area if len(self.sky) else 0

    @cached_property
    def anchors(self) -> Anchors:
        """Its points, set to turn with the Sun."""
        return Anchors.at(self.sky, self.frame.viewpoint, FILAMENT_RADIUS)

    def position(self, seen: Frame) -> dict[str, float]:
        """At the time of a frame, as the table of events gives it."""
        sky = self.anchors.seen_from(seen.viewpoint)[0].mean(0)
        longitude, latitude, _ = seen.viewpoint.to_globe(sky)
        values = {"x": sky[0], "y": sky[1], "longitude": longitude, "latitude": latitude}
        values["position_angle"] = np.degrees(np.arctan2(-sky[0], sky[1])) % 360
        return {name: float(value) for name, value in values.items()}

    @cached_property
    def darkness(self) -> float:
        """Its mean darkness; 0 if the frame has no record of that."""
        record = self.frame.darkness
        return record.mean_at(self.frame.disk.to_pixels(self.sky)) if record else 0


@dataclass(frozen=True, eq=False)
class Place:
    """A footprint as it falls in another frame, whose pointing may have jumped by some arcsec."""

    footprint: Footprint
    frame: Frame
    jump: tuple[float, float] = (0, 0)

    @cached_property
    def _seen(self) -> tuple[np.ndarray, np.ndarray]:
        sky, mu = self.footprint.anchors.seen_from(self.frame.viewpoint)
        return sky + self.jump, mu

    @property
    def sky(self) -> np.ndarray:
        """Its points, in arcsec."""
        return self._seen[0]

    @cached_property
    def drift(self) -> float:
        """How far, in arcsec, the filament may have strayed from it. Near the limb, its unknown height adds to that."""
        days = self.frame.viewpoint.days - self.footprint.frame.viewpoint.days
        return float(np.hypot(tolerance(days), HEIGHT_ERROR * max(self._opening - 1, 0)))

    @cached_property
    def _opening(self) -> float:
        """The factor by which foreshortening has widened it."""
        before = self.footprint.frame.viewpoint.to_globe(self.footprint.sky, FILAMENT_RADIUS)[2].mean()
        return float(self._seen[1].mean() / max(before, LIMB_MU / 2))

    def repointed(self) -> "Place":
        """With any jump that all the filaments of the two frames agree on."""
        frames = self.footprint.frame, self.frame
        if min(len(frame.filaments) for frame in frames) < 3:
            return self
        whole = Place(Footprint.of(frames[0].filaments, frames[0]), self.frame)
        sky, mu = whole._seen
        return replace(self, jump=tuple(pointing_jump(sky[mu > 0], self.frame.tree.data))) if (mu > 0).any() else self

    @cached_property
    def where(self) -> Literal["disk", "east", "west", "unseen"]:
        """In view on the disk, at or behind either limb, or outside the usable pixels."""
        sky, mu = self._seen
        if mu.mean() < LIMB_MU:
            return "west" if sky[:, 0].mean() > 0 else "east"
        return "disk" if self.frame.shows(sky).mean() > IN_VIEW else "unseen"

    @cached_property
    def _distances(self) -> np.ndarray:
        return self.frame.tree.query(self.sky, distance_upper_bound=self.drift)[0]

    @property
    def _uncovered(self) -> np.ndarray:
        return self._distances >= max(self.drift / 2, SPACING)

    @property
    def is_occupied(self) -> bool:
        """Whether detections, of whatever track, lie here."""
        return bool(self._uncovered.mean() < 1 - OCCUPIED)

    @property
    def is_empty(self) -> bool:
        """Whether it is in view, and neither occupied nor as dark as a filament that the detector has missed."""
        if self.where != "disk" or self.is_occupied:
            return False
        record, before = self.frame.darkness, self.footprint.darkness
        # Only where no filament is near: the search for the darkest shift would slide onto one.
        clear = self.sky[np.isinf(self._distances)]
        pixels = self.frame.disk.to_pixels(clear if len(clear) else self.sky)
        darkness = record.mean_at(pixels, self.drift / self.frame.disk.scale) if record else 0
        return darkness <= max(STILL_DARK * before, min(CHANCE_DARKNESS, before / 2))

    @property
    def has_lost_matter(self) -> bool:
        """Whether its neighbourhood holds less filament than before, by half its area. If not, it only moved."""
        footprint, reach = self.footprint, NEIGHBOURHOOD * self.drift
        before, after = (
            Footprint.of(frame.filaments, frame).area_near(sky, reach)
            for frame, sky in ((footprint.frame, footprint.sky), (self.frame, self.sky))
        )
        return before * min(self._opening, 1) - after >= footprint.area * min(self._opening, 1) / 2

    def vacated(self, least: float) -> "Place | None":
        """The part that is in view and has no filament near it. Of several, the largest, unless they make up most.

        None if that is under ``least`` arcsec².
        """
        sky, mu = self._seen
        clear = np.isinf(self._distances) & (mu > LIMB_MU)
        if clear.mean() * self.footprint.area < least / 2:
            return None
        clear &= self.frame.shows(sky)
        if not clear.any():
            return None
        if clear.mean() < OCCUPIED:
            cells = tuple(((sky[clear] - sky[clear].min(0)) // PART_CELL).astype(int).T)
            grid = np.zeros([axis.max() + 1 for axis in cells], bool)
            grid[cells] = True
            parts = ndimage.label(grid, np.ones((3, 3)))[0][cells]
            clear[clear] = parts == np.bincount(parts).argmax()
        # What lay between that part and the rest has gone too.
        nearest = KDTree(sky[clear]).query(sky, distance_upper_bound=self.drift)[0]
        part = self.footprint.part((nearest < self._distances) & (self._distances > SPACING))
        return replace(self, footprint=part) if part.area >= least else None
