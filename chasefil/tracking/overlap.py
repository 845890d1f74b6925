"""Linking filaments by overlap after differential rotation.

The memory is a cloud of points that turn with the Sun, each owned by a track. Every point of a new filament votes
for the owner of the nearest one. Points that the new filaments cover are replaced; the others linger, so that a
filament, or a part of one, is known again after missed frames.
"""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from chasefil.filaments.pieces import SMALLEST_TRACKED
from chasefil.geometry.rotation import Anchors
from chasefil.geometry.viewpoint import Viewpoint, unit_vectors
from chasefil.tracking.flight import flights
from chasefil.tracking.frames import FILAMENT_RADIUS, Frame, Names, Parent, Sighting, remembered, tolerance
from chasefil.tracking.ledger import Ledger, pack_state, unpack_state
from chasefil.tracking.misalignment import pointing_jump

#: A match needs this share of the new filament, or this share of the remembered one: filaments grow and shrink.
OF_NEW, OF_OLD = 0.25, 0.4
LINGERING_VOTE = 0.6
PIECE_GAP = 52.0  # arcsec: Zheng et al. count pieces this close as one filament

#: ``track`` owns the point; ``host`` is the track of the filament that it last lay in, which differs after a merger.
_POINT = np.dtype(
    [
        ("anchor", "f8", 3),
        ("velocity", "f8", 2),
        ("day", "f8"),
        *((name, "i8") for name in ("track", "host", "step", "frame", "label")),
    ]
)


class Verdict(NamedTuple):
    """What a method makes of one frame: tracks, parents, and pairs of tracks that have proved to be one."""

    names: Names
    parents: list[Parent]
    same: list[tuple[int, int]]


class OverlapLinker:
    """Takes valid frames one at a time."""

    def __init__(self, ledger: Ledger, state: bytes | None = None) -> None:
        self.ledger, self.memory = ledger, np.zeros(0, _POINT)
        #: For each track, the step and the day on which it was last on its own, and its first shape's anchors.
        self.last_alone: dict[int, tuple[int, float]] = {}
        self.first_shape: dict[int, np.ndarray] = {}
        #: The sets of tracks that have proved to be one, by each member.
        self.same: dict[int, int] = {}
        if state is not None:
            (tracks, sizes, alone, same), self.memory, shapes = unpack_state(state)
            self.first_shape = dict(zip(tracks, np.split(shapes, np.cumsum(sizes, dtype=int)), strict=False))
            self.last_alone, self.same = dict(zip(tracks, alone, strict=True)), dict(same)

    def state(self) -> bytes:
        """What a later run needs to go on."""
        tracks, shapes = list(self.first_shape), self.first_shape.values()
        record = [tracks, list(map(len, shapes)), [self.last_alone[one] for one in tracks], list(self.same.items())]
        return pack_state(record, self.memory, np.vstack([np.zeros((0, 3)), *shapes]))

    def add(self, step: int, frame: Frame, pinned: Names) -> Verdict:
        """Link a frame. The labels in ``pinned`` have their tracks already."""
        verdict = Verdict({}, [], [])
        if frame.filaments:
            self._add(step, frame, pinned, verdict)
            living = {*np.unique(self.memory["track"]).tolist(), *np.unique(self.memory["host"]).tolist()}
            for known in (self.last_alone, self.first_shape, self.same):
                for track in known.keys() - living:
                    del known[track]
        return verdict

    def _add(self, step: int, frame: Frame, pinned: Names, verdict: Verdict) -> None:
        view = frame.viewpoint
        shapes = list(frame.shapes.values())
        sizes = np.array([len(shape) for shape in shapes])
        sky, piece = np.vstack(shapes), np.repeat(np.arange(len(shapes)), sizes)

        old = self.memory[remembered(step - self.memory["step"], view.days - self.memory["day"])]
        predicted, mu = Anchors(old["anchor"], FILAMENT_RADIUS).seen_from(view)
        old, predicted = old[mu > -0.05], predicted[mu > -0.05]
        fresh = old["step"] == old["step"].max(initial=0)
        enough = min(len(shapes), len(np.unique(old["label"][fresh]))) >= 3
        if enough and (jump := pointing_jump(predicted[fresh], sky)).any():
            predicted += jump
            old["anchor"] = Anchors.at(predicted, view, FILAMENT_RADIUS).rows
            kept = np.isfinite(old["anchor"]).all(1)
            old, predicted, fresh = old[kept], predicted[kept], fresh[kept]
        pause, velocities = view.days - old["day"].max(initial=0), old["velocity"][fresh]
        old["velocity"] = 0
        old["velocity"][fresh] = flights(predicted[fresh], old["label"][fresh], velocities, sky, pause, view)
        predicted += old["velocity"] * pause
        reach = tolerance(view.days - old["day"])
        nearest, weight = _votes(sky, predicted, reach, fresh)

        names, column = np.unique(old["track"], return_inverse=True)
        voting = weight > 0
        votes = np.zeros((len(shapes), len(names)))
        np.add.at(votes, (piece[voting], column[nearest[voting]]), weight[voting])
        covered = frame.tree.query(predicted, distance_upper_bound=reach.max(initial=1))[0] < reach
        old_sizes = np.bincount(column, minlength=len(names))
        plausible = (votes >= OF_NEW * sizes[:, None]) | (
            votes >= OF_OLD * np.maximum(old_sizes, 0.05 * sizes[:, None])
        )
        # A filament in flight keeps its identity as it passes in front of others.
        is_flying = np.bincount(column, old["velocity"].any(1), len(names)) > old_sizes / 4
        claims = votes * plausible * np.where(is_flying, 10, 1)
        chosen = [int(names[index]) if index >= 0 else 0 for index in _assign(claims)]
        chosen = [pinned.get(one.label, track) for one, track in zip(frame.filaments, chosen, strict=True)]
        unused = count(self.ledger.next_track())

        new = np.zeros(len(sky), _POINT)
        new["anchor"], new["step"], new["frame"] = Anchors.at(sky, view, FILAMENT_RADIUS).rows, step, frame.number
        new["day"], new["velocity"][voting] = view.days, old["velocity"][nearest[voting]]
        for index, (filament, track) in enumerate(zip(frame.filaments, chosen, strict=True)):
            if not track and filament.area.value >= SMALLEST_TRACKED and filament.label not in pinned:
                track = next(unused)
            verdict.names[filament.label], own = track, piece == index
            if not track:
                continue
            self.first_shape.setdefault(track, new["anchor"][own])
            self.last_alone[track] = step, view.days
            new["track"][own] = new["host"][own] = track
            new["label"][own] = filament.label
            voters = np.flatnonzero(own & voting)
            parents = old[nearest[voters]]
            for other in names[plausible[index]].tolist():
                since, day = self.last_alone[other]
                if other not in chosen and remembered(step - since, view.days - day):
                    new["track"][voters[parents["track"] == other]] = other
            sources = _sources(parents[np.isin(parents["track"], names[plausible[index]])])
            verdict.parents.extend((filament.label, source) for source in dict.fromkeys(sources))
            verdict.same.extend(self._flickering(track, parents, view))
        self.memory = np.concatenate([old[~covered], new[new["track"] > 0]])

    def _flickering(self, track: int, parents: np.ndarray, view: Viewpoint) -> Iterator[tuple[int, int]]:
        """Pieces that were close from the first, then joined and now part again, are one filament.

        Neighbours that have drifted together keep their own identities. Each pair has the younger track first.
        """
        hosts = parents["host"][parents["track"] == track]
        for host in np.unique(hosts[hosts != track]).tolist():
            older, younger = sorted(self.same.get(one, one) for one in (track, host))
            shapes = (Anchors(self.first_shape[one], FILAMENT_RADIUS).on_globe(view) for one in (track, host))
            first, second = (unit_vectors(*shape) for shape in shapes)
            if older != younger and KDTree(first).query(second)[0].min() * view.solar_radius < PIECE_GAP:
                self.same |= {one: older for one, root in [*self.same.items(), (younger, younger)] if root == younger}
                yield younger, older


def _sources(parents: np.ndarray) -> Iterator[Sighting]:
    """Of each track that voted, its latest sightings that did so in earnest."""
    for track in np.unique(parents["track"]):
        sources, counts = np.unique(parents[parents["track"] == track][["step", "frame", "label"]], return_counts=True)
        sources = sources[counts >= 0.1 * counts.max()]
        for _, frame, label in sources[sources["step"] == sources["step"].max()].tolist():
            yield Sighting(frame, label)


def _votes(
    sky: np.ndarray, predicted: np.ndarray, reach: np.ndarray, fresh: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each new point, the remembered point that it votes for, and the vote's weight."""
    nearest, weight = np.zeros(len(sky), int), np.zeros(len(sky))
    for tier, worth in ((np.flatnonzero(fresh), 1.0), (np.flatnonzero(~fresh), LINGERING_VOTE)):
        if len(tier):
            distance, found = KDTree(predicted[tier]).query(sky, distance_upper_bound=2 * reach[tier].max())
            found = tier[np.minimum(found, len(tier) - 1)]
            vote = worth * np.exp(-0.5 * (distance / reach[found]) ** 2) * (distance < 2 * reach[found])
            nearest, weight = np.where(vote > weight, found, nearest), np.maximum(vote, weight)
    return nearest, weight


def _assign(votes: np.ndarray) -> np.ndarray:
    """Each filament's track (a column), or -1. One to one where the votes allow; pieces left over join their best."""
    if not votes.size:
        return np.full(len(votes), -1)
    best = votes.max(1)
    votes = votes * (votes >= 0.5 * best[:, None])
    choice = np.where(best > 0, votes.argmax(1), -1)
    rows, columns = linear_sum_assignment(votes, maximize=True)
    real = votes[rows, columns] > 0
    choice[rows[real]] = columns[real]
    return choice
