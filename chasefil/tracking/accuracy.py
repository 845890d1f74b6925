"""Scoring tracks against true identities."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from astropy.table import QTable
from matplotlib.axes import Axes

from chasefil._util import plotting
from chasefil._util.columns import Heading, make_table
from chasefil.exceptions import InputError

FEWEST_SIGHTINGS = 4
_COLUMNS = {
    "filament": Heading("The true identity", kind=str),
    "track": Heading("The track that follows it; 0 is none", kind=int),
    "sightings": Heading("Number of frames in which it was seen", kind=int),
    "right": Heading("Number of those in which it had that track", kind=int),
}


@dataclass(frozen=True, repr=False)
class TrackingAccuracy:
    """The result of `tracking_accuracy`, with a row of `table` for each true filament."""

    table: QTable

    @property
    def accuracy(self) -> float:
        """The fraction of sightings with the right identity."""
        return float(self.table["right"].sum() / self.table["sightings"].sum())

    def __repr__(self) -> str:
        return f"<TrackingAccuracy {self.accuracy:.1%} over {self.table['sightings'].sum()} sightings>"

    def plot(self, axes: Axes | None = None) -> Axes:
        """Draw each true filament's sightings, and how many had the right identity.

        Parameters
        ----------
        axes : matplotlib.axes.Axes, optional
            By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        axes = plotting.plain_axes(axes)
        places = range(len(self.table))
        axes.bar(places, self.table["sightings"], color="tab:orange", label="wrong identity")
        axes.bar(places, self.table["right"], color="tab:blue", label="right identity")
        axes.set_xticks(places, self.table["filament"], rotation=90, fontsize="x-small", parse_math=False)
        axes.set(xlabel="True filament", ylabel="Sightings", title=f"Accuracy {self.accuracy:.1%}")
        axes.margins(y=0.18)
        axes.legend(ncols=2, loc="upper right")
        return axes


def tracking_accuracy(true: Iterable[Hashable], found: Iterable[int]) -> TrackingAccuracy:
    """Zheng et al.'s accuracy: the share of sightings with the right identity, of filaments seen over three times.

    Parameters
    ----------
    true, found
        For each sighting, its true identity and its track. A filament's right track is its most usual one, unless
        that track follows another filament more often. Track 0 is never right.

    Returns
    -------
    TrackingAccuracy

    Examples
    --------
    >>> from chasefil import tracking_accuracy
    >>> tracking_accuracy("aaaabbbb", [1, 1, 1, 3, 2, 2, 2, 2]).accuracy
    0.875
    """
    true, found = list(true), list(found)
    if len(true) != len(found):
        raise InputError(f"there are {len(true)} true identities for {len(found)} tracks")
    tracks_of, filaments_of = defaultdict[Hashable, Counter](Counter), defaultdict[int, Counter](Counter)
    for filament, track in zip(true, found, strict=True):
        tracks_of[filament][track] += 1
        filaments_of[track][filament] += 1
    rows = []
    for filament, counts in tracks_of.items():
        if counts.total() >= FEWEST_SIGHTINGS:
            own = [
                pair
                for pair in counts.most_common()
                if pair[0] and filaments_of[pair[0]].most_common(1)[0][0] == filament
            ]
            track, right = own[0] if own else (0, 0)
            rows.append({"filament": str(filament), "track": track, "sightings": counts.total(), "right": right})
    if not rows:
        raise InputError(f"no filament is seen in {FEWEST_SIGHTINGS} frames or more")
    return TrackingAccuracy(make_table(rows, _COLUMNS))
