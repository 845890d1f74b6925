"""What a frame shows at the place to which rotation carries a filament."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from chasefil.filaments.filament import Filament
from chasefil.geometry.rotation import Anchors
from chasefil.tracking.frames import Frame, anchors_of, tolerance

LIMB_MU = 0.35  # about 70 degrees from disk centre, beyond which filaments come and go by projection alone
IN_VIEW = 0.8  # the share of a place that must fall on usable pixels
OCCUPIED = 0.5  # the share of a place that detections must cover
#: A place is still dark if it keeps this share of the filament's darkness: an emptied channel is somewhat dark too.
STILL_DARK = 0.3
#: In real CHASE and BBSO frames, about one empty place in a hundred, of over 1,000 arcsec², is this dark by chance.
CHANCE_DARKNESS = 0.7


@dataclass(frozen=True, eq=False)
class Footprint:
    """The pieces of a filament in one frame, to be looked for in others."""

    pieces: Sequence[Filament]
    frame: Frame

    @cached_property
    def anchors(self) -> Anchors:
        """Its points, set to turn with the Sun."""
        return anchors_of(self.pieces)

    def columns(self, seen: Frame) -> dict[str, float]:
        """Its position at the time of a frame, and its area, as the table of events gives them."""
        sky = self.anchors.seen_from(seen.viewpoint)[0].mean(0)
        longitude, latitude, _ = seen.viewpoint.to_globe(sky)
        values = {"x": sky[0], "y": sky[1], "longitude": longitude, "latitude": latitude}
        values["position_angle"] = np.degrees(np.arctan2(-sky[0], sky[1])) % 360
        values["area"] = sum(piece.area.value for piece in self.pieces)
        return {name: float(value) for name, value in values.items()}

    @cached_property
    def darkness(self) -> float:
        """Its mean darkness; 0 if the frame has no record of that."""
        record = self.frame.darkness
        return record.mean_at(np.vstack([piece.pixels for piece in self.pieces])) if record else 0


@dataclass(frozen=True, eq=False)
class Place:
    """A footprint as it falls in another frame."""

    footprint: Footprint
    frame: Frame

    @cached_property
    def _seen(self) -> tuple[np.ndarray, np.ndarray]:
        return self.footprint.anchors.seen_from(self.frame.viewpoint)

    @cached_property
    def where(self) -> Literal["disk", "east", "west", "unseen"]:
        """In view on the disk, at or behind either limb, or outside the usable pixels."""
        sky, mu = self._seen
        if mu.mean() < LIMB_MU:
            return "west" if sky[:, 0].mean() > 0 else "east"
        return "disk" if self.frame.shows(sky).mean() > IN_VIEW else "unseen"

    @cached_property
    def is_occupied(self) -> bool:
        """Whether detections, of whatever track, lie here."""
        (left, bottom), (right, top) = self._pixels.min(0), self._pixels.max(0)
        near = [
            self.frame.shapes[one.label]
            for one in self.frame.filaments
            if one.box[0].start <= top
            and one.box[0].stop >= bottom
            and one.box[1].start <= right
            and one.box[1].stop >= left
        ]
        reach = max(self._drift / 2, 3)
        return bool(near) and (KDTree(np.vstack(near)).query(self._seen[0])[0] < reach).mean() > OCCUPIED

    @property
    def is_empty(self) -> bool:
        """Whether it is in view, and neither occupied nor as dark as a filament that the detector has missed."""
        if self.where != "disk":
            return False
        record = self.frame.darkness
        darkness = record.mean_at(self._pixels, self._drift / self.frame.disk.scale) if record else 0
        return darkness < max(STILL_DARK * self.footprint.darkness, CHANCE_DARKNESS) and not self.is_occupied

    @cached_property
    def _pixels(self) -> np.ndarray:
        return self.frame.disk.to_pixels(self._seen[0])

    @property
    def _drift(self) -> float:
        return float(tolerance(self.frame.viewpoint.days - self.footprint.frame.viewpoint.days))
