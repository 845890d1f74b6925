"""Giving filaments lasting identities."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from chasefil.exceptions import InputError
from chasefil.filaments.catalog import FilamentCatalog
from chasefil.tracking.csrt import link_by_csrt
from chasefil.tracking.frames import Frame
from chasefil.tracking.overlap import link_by_overlap
from chasefil.tracking.tracks import Tracks

_METHODS = {"overlap": link_by_overlap, "csrt": link_by_csrt}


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
        passed over, and their filaments get track 0.
        """
        frames = []
        for number, catalog in enumerate(catalogs):
            if not isinstance(catalog, FilamentCatalog):
                raise InputError(f"the tracker takes FilamentCatalogs, but was given a {type(catalog).__name__}")
            frames.append(Frame.of(number, catalog))
        frames.sort(key=lambda frame: frame.viewpoint.days)
        links = _METHODS[self.method]([frame for frame in frames if not frame.suspect])
        return Tracks(frames, links, self.method)
