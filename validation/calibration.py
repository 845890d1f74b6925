"""The numbers in ``chasefil/segmentation/reliability.py``, which must be fitted again for new weights."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from scipy import optimize
from sklearn.linear_model import LogisticRegression

import chasefil
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.segmentation.detector import Detector
from chasefil.segmentation.reliability import evidence_for
from validation.pairs import LARGE, Group, paired, sightings, totals
from validation.setting import Setting

ONE_SIGMA = 0.683


def with_evidence(path: Path) -> chasefil.FilamentCatalog:
    """A frame's filaments, with what their confidence is computed from."""
    image = chasefil.read_image(path)
    catalog, probability = (
        chasefil.FilamentSegmenter().detect(image),
        Detector().detect(FlatImage.of(image)).probability,
    )
    return catalog.with_values([{"evidence": evidence_for(filament, probability)} for filament in catalog])


def whole(groups: list[Group]) -> list[Group]:
    """Those that are in both frames, and cut off in neither."""
    return [group for group in groups if all(group) and np.isfinite(totals([group], "area_error")).all()]


def changes(groups: list[Group], name: str, power: float) -> np.ndarray:
    """Each group's change, over the errors that a law with this power and a factor of 1 would give it."""
    errors = [np.linalg.norm([(row["area"] / 100) ** power for row in chain(*group)]) for group in groups]
    return abs(np.diff(totals(groups, name))[:, 0]) / errors


def error_law(groups: list[Group], name: str) -> tuple[float, float]:
    """The factor and the power, by quantile regression on the logarithms."""

    def misfit(power: float) -> float:
        logs = np.log(changes(groups, name, power) + 1e-6)
        above = logs - np.quantile(logs, ONE_SIGMA)
        return float(np.mean(above * (ONE_SIGMA - (above < 0))))

    power = optimize.minimize_scalar(misfit, bounds=(0, 1.5)).x
    return np.quantile(changes(groups, name, power), ONE_SIGMA), power


def odds_law(groups: list[Group], terms: int = 3) -> LogisticRegression:
    """The chance of being in both frames, from the first terms of the evidence."""
    rows, again = zip(*sightings(groups), strict=True)
    return LogisticRegression(C=np.inf, fit_intercept=False).fit([row["evidence"][:terms] for row in rows], again)


def unseen(pairs: list[list[Group]]) -> Iterator[str]:
    """How well the laws hold on each pair, when they are fitted to the others."""
    within, large, chances = {"area": [], "length": []}, [], []
    for own in pairs:
        others = list(chain(*(pair for pair in pairs if pair is not own)))
        for name, verdicts in within.items():
            factor, power = error_law(whole(others), name)
            verdicts += list(changes(whole(own), name, power) <= factor)
        large += list(totals(whole(own), "area").mean(1) > LARGE)
        rows, again = zip(*sightings(own), strict=True)
        chances += zip(odds_law(others).predict_proba([row["evidence"] for row in rows])[:, 1], again, strict=True)
    for name, verdicts in within.items():
        shares = np.bincount(large, verdicts) / np.bincount(large)
        yield "  left out, changes of {} within the errors: {:.0%} of small, {:.0%} of large".format(name, *shares)
    confidence, again = np.array(chances).T
    levels = np.digitize(confidence, [0.6, 0.8, 0.95])
    for chosen in (levels == level for level in np.unique(levels)):
        yield f"  left out, {chosen.sum()} with confidence {confidence[chosen].mean():.2f}: {again[chosen].mean():.0%}"


def calibration(setting: Setting) -> Iterator[str]:
    """Fitted to BBSO's pairs and to GONG's. Only BBSO's are of different days, so that one can test the others."""
    for folder in ("gong/2015-03-hourly", "bbso/2015-08-pairs"):
        pairs = paired(map(with_evidence, setting.files(f"{folder}/*")))
        groups = list(chain(*pairs))
        laws = {name: np.round(error_law(whole(groups), name), 2).tolist() for name in ("area", "length")}
        odds, by_area = (odds_law(groups, terms).coef_[0].round(2) for terms in (3, 2))
        yield f"{folder}, {len(pairs)} pairs: factor and power {laws}; odds {odds}, and by area alone {by_area}"
    yield from unseen(pairs)
