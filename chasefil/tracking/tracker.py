"""Giving filaments lasting identities."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from chasefil.exceptions import ChasefilWarning, InputError
from chasefil.filaments.catalog import FilamentCatalog
from chasefil.tracking.csrt import link_by_csrt
from chasefil.tracking.frames import Frame
from chasefil.tracking.misalignment import upright
from chasefil.tracking.overlap import link_by_overlap
from chasefil.tracking.tracks import Tracks

_METHODS = {"overlap": link_by_overlap, "csrt": link_by_csrt}
_NAMED = 5  # frames in a warning


@dataclass(frozen=True)
class FilamentTracker:
    """Follows filaments through a sequence of catalogues.

    Parameters
    ----------
    method
        ``"overlap"`` matches shapes in coordinates that turn with the Sun, and remembers them across missed frames.
        ``"csrt"`` is Zheng et al.'s method, which carries a box around each group of pieces with OpenCV's CSRT.
    """

    method: Literal["overlap", "csrt"] = "overlap"

    def __post_init__(self) -> None:
        if self.method not in _METHODS:
            raise InputError(f"method must be 'overlap' or 'csrt', not {self.method!r}")

    def track(self, catalogs: Iterable[FilamentCatalog]) -> Tracks:
        """Link catalogues, which may come in any order, at any cadence and from any mix of instruments.

        Only the filaments' outlines are kept, so a generator can feed it any number of images. Suspect frames are
        passed over, and their filaments get track 0. A frame whose filaments show that its north is wrong is turned
        to fit the others, with a warning.
        """
        frames = []
        for number, catalog in enumerate(catalogs):
            if not isinstance(catalog, FilamentCatalog):
                raise InputError(f"the tracker takes FilamentCatalogs, but was given a {type(catalog).__name__}")
            frames.append(Frame.of(number, catalog))
        frames.sort(key=lambda frame: frame.viewpoint.days)
        sound = {frame.number: frame for frame in upright([frame for frame in frames if not frame.suspect])}
        if turned := [f"{one.viewpoint.isot} by {one.turn:+.1f}°" for one in sound.values() if one.turn]:
            more = f" and {len(turned) - _NAMED} more" if len(turned) > _NAMED else ""
            warnings.warn(
                f"north is turned against the other frames in those of {', '.join(turned[:_NAMED])}{more}. Tracks and "
                "events allow for it, but the positions and tilts in these frames are wrong until north is given",
                ChasefilWarning,
                stacklevel=2,
            )
        links = _METHODS[self.method](list(sound.values()))
        return Tracks([sound.get(frame.number, frame) for frame in frames], links, self.method)
