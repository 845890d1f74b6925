"""Giving filaments lasting identities."""

import sqlite3
import warnings
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

from chasefil.exceptions import ChasefilWarning, InputError
from chasefil.filaments.catalog import FilamentCatalog
from chasefil.geometry.orientation import UPRIGHT, Orientation
from chasefil.tracking.columns import events_table, orientation_source
from chasefil.tracking.frames import Frame, Sighting
from chasefil.tracking.ledger import Ledger
from chasefil.tracking.tracks import Tracks
from chasefil.tracking.update import LINKERS, Update

_NAMED = 5  # frames in a warning


@dataclass(frozen=True)
class FilamentTracker:
    """Follows filaments through a sequence of catalogues.

    Parameters
    ----------
    method
        ``"overlap"`` matches shapes in coordinates that turn with the Sun, and remembers them across missed frames.
        ``"csrt"`` is Zheng et al.'s method, which carries a box around each group of pieces with OpenCV's CSRT.

    References
    ----------
    - Zheng et al. (2024), ApJ 965, 150, doi:10.3847/1538-4357/ad2be9
    - Howard, Harvey & Forgach (1990), Sol. Phys. 130, 295, for the rotation law.
    - Lukežič et al. (2017), arXiv:1611.08461, for CSRT.

    Examples
    --------
    >>> import astropy.units as u
    >>> import chasefil
    >>> from chasefil.simulation import SimulatedSun
    >>> sun, segmenter = SimulatedSun(filaments=3), chasefil.FilamentSegmenter()
    >>> catalogs = [segmenter.detect(sun.scan(hours * u.hour, binning=8).image()) for hours in (0, 6, 12)]
    >>> tracks = chasefil.FilamentTracker().track(catalogs)
    >>> len(tracks), len(tracks[1].times)
    (3, 3)
    """

    method: Literal["overlap", "csrt"] = "overlap"

    def __post_init__(self) -> None:
        if self.method not in LINKERS:
            raise InputError(f"method must be 'overlap' or 'csrt', not {self.method!r}")

    def track(self, catalogs: Iterable[FilamentCatalog]) -> Tracks:
        """Link catalogues, which may come in any order, at any cadence and from any mix of instruments.

        Only the filaments' outlines are kept, so a generator can feed it any number of images. Suspect frames are
        passed over, and their filaments get track 0. Frames whose north the other frames or the Sun's rotation show
        to be wrong are corrected, with a warning. The result is the one that `chasefil.run` gives.

        Parameters
        ----------
        catalogs : iterable of FilamentCatalog
            One for each frame.

        Returns
        -------
        Tracks
        """
        frames = []
        for number, catalog in enumerate(catalogs):
            if not isinstance(catalog, FilamentCatalog):
                raise InputError(f"the tracker takes FilamentCatalogs, but was given a {type(catalog).__name__}")
            frames.append(Frame.of(number, catalog))
        with closing(sqlite3.connect(":memory:")) as database:
            ledger = Ledger(database)
            numbers = {ledger.add(frame, ""): frame.number for frame in frames}
            update = Update(ledger, self.method)
            update.advance()
            update.finish()
            identities: dict[Sighting, int] = {}
            ordered, edges, sources = [], [], {}
            for *_, key in ledger.entries:
                number = numbers[key]
                ordered.append(frames[number].oriented(ledger.orientation(key)))
                sources[number] = orientation_source(
                    ordered[-1].disk.cards.get("NORTH"), ordered[-1].orientation, ledger.is_measured(key)
                )
                identities |= {Sighting(number, label): track for label, track in ledger.names(key).items() if track}
                edges += [
                    (Sighting(numbers[frame], parent), Sighting(number, label), kind)
                    for label, kind, frame, parent in ledger.links(key)
                ]
            warn_of_turns(
                {frame.viewpoint.isot: frame.orientation for frame in ordered if frame.orientation != UPRIGHT}
            )
            valid = [place for place, frame in enumerate(ordered) if not frame.suspect]
            return Tracks(ordered, valid, identities, edges, events_table(ledger.events()), sources, self.method)


def warn_of_turns(orientations: Mapping[str, Orientation]) -> None:
    """Name the frames, by their times, that have been corrected."""
    turned = [
        f"{time} by {one.turn:+.1f}°{' and mirrored' * one.mirror}"
        for time, one in sorted(orientations.items())
        if one != UPRIGHT
    ]
    if turned:
        more = f" and {len(turned) - _NAMED} more" if len(turned) > _NAMED else ""
        message = f"north was wrong, and has been corrected, in the frames of {', '.join(turned[:_NAMED])}{more}"
        warnings.warn(message, ChasefilWarning, stacklevel=3)
