"""Check the detector on real frames that it was not trained on: ``python validation/detection.py DATA [CHECK...]``.

DATA holds the folders that are named below. All the checks take about ten minutes on one core.
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

import chasefil

Picture = np.ndarray
#: Frames of months that are kept out of training: every so many of those that match.
UNSEEN = {
    "archive/bbso/*_201208*": 7,
    "archive/bbso/*_201308*": 11,
    "archive/bbso/*_201206*": 10,
    "bbso/2016-06-daily/*": 10,
    "bbso/2015-08-pairs/*": 6,
    "gong/good/20110[368]*": 3,
    "other/RSM*": 1,
}


def blurred(picture: Picture, sigma: float) -> Picture:
    """By a Gaussian, in pixels."""
    return cv2.GaussianBlur(picture.astype("f4"), (0, 0), sigma)


def lettered(picture: Picture) -> Picture:
    """With four labels on the disk, in a typeface that training does not use."""
    picture = picture.copy()
    for number, place in enumerate([(600, 700), (1150, 820), (700, 1350), (1200, 1250)]):
        cv2.putText(picture, f"AR 1{1515 + 7 * number}", place, cv2.FONT_HERSHEY_SIMPLEX, 1.5, (20,), 4, cv2.LINE_AA)
    return picture


def lined(picture: Picture) -> Picture:
    """With a dark scan line."""
    return picture * np.where(abs(np.arange(len(picture)) - 900) < 3, 0.75, 1)[:, None]


def under_cirrus(picture: Picture) -> Picture:
    """With streaks of cloud, 6 % rms, about 60 by 300 pixels."""
    streaks = cv2.resize(
        np.random.default_rng(0).normal(size=(34, 7)), picture.shape[::-1], interpolation=cv2.INTER_CUBIC
    )
    return picture * (1 + 0.06 * streaks / streaks.std())


ALTERATIONS: dict[str, Callable[[Picture], Picture]] = {
    "blur": lambda picture: blurred(picture, 2.9),
    "unsharp": lambda picture: 2.5 * picture - 1.5 * blurred(picture, 3),
    "CLAHE": lambda picture: cv2.createCLAHE(2, (8, 8)).apply(picture),
    "512 px": lambda picture: cv2.resize(picture, (512, 512), interpolation=cv2.INTER_AREA),
    "gradient": lambda picture: picture * np.linspace(0.75, 1, picture.shape[1]),
    "letters": lettered,
    "line": lined,
    "cirrus": under_cirrus,
}


def total_area(catalog: chasefil.FilamentCatalog) -> float:
    """In arcsec²."""
    return float(sum(filament.area.value for filament in catalog))


def alterations(data: Path, segmenter: chasefil.FilamentSegmenter) -> None:
    """Total area of altered frames over that of the plain ones. A star marks a suspect frame."""
    print(" " * 24, *(f"{name:>9}" for name in ALTERATIONS))
    ratios = []
    with tempfile.TemporaryDirectory() as scratch:
        for path in (path for pattern, step in UNSEEN.items() for path in sorted(data.glob(pattern))[::step]):
            plain, picture = segmenter.detect(chasefil.read_image(path)), cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
            copy, catalogs = Path(scratch) / f"{path.stem}.png", []
            for alter in ALTERATIONS.values():
                cv2.imwrite(str(copy), alter(picture).round().clip(0, 255).astype("u1"))
                catalogs.append(segmenter.detect(chasefil.read_image(copy)))
            ratios.append([total_area(one) / total_area(plain) for one in catalogs])
            cells = (
                f"{ratio:8.2f}{'*' if one.problems else ' '}" for ratio, one in zip(ratios[-1], catalogs, strict=True)
            )
            print(f"{path.stem[-24:]:24}", *cells, f"of {total_area(plain):.0f} arcsec2", flush=True)
    print(f"{'median':24}", *(f"{ratio:8.2f} " for ratio in np.median(ratios, axis=0)))
    print(f"{'within 10 %':24}", *(f"{count:8d} " for count in (abs(np.array(ratios) - 1) <= 0.1).sum(0)))


def enhanced(data: Path, segmenter: chasefil.FilamentSegmenter) -> None:
    """Total area of BBSO's enhanced frames over that of the same exposures, plain."""
    for path in sorted(data.glob("enhanced/*")):
        plain = data / "bbso/2015-08-pairs" / path.name.replace("_fr_", "_fl_")
        ours, theirs = (segmenter.detect(chasefil.read_image(one)) for one in (path, plain))
        print(path.stem, f"{total_area(ours) / total_area(theirs):.3f}", *ours.problems, *theirs.problems, flush=True)


def labelled(data: Path, segmenter: chasefil.FilamentSegmenter) -> None:
    """Scores against other people's masks, and what becomes of each frame."""
    for folder in sorted(data.glob("labelled/*")):
        print(folder.name, segmenter.evaluate(folder / "images", folder / "labels"))
        print(statuses(sorted(folder.glob("images/*")), segmenter), flush=True)


def statuses(paths: list[Path], segmenter: chasefil.FilamentSegmenter) -> Counter[str]:
    """How many frames are ok, suspect and refused."""
    counts: Counter[str] = Counter()
    for path in paths:
        try:
            # The date sets only the plate scale, and some of these pictures have none.
            catalog = segmenter.detect(chasefil.read_image(path, date="2015-04-04T12:00"))
            counts["suspect" if catalog.problems else "ok"] += 1
        except chasefil.ChasefilError:
            counts["refused"] += 1
    return counts


def judged(data: Path, segmenter: chasefil.FilamentSegmenter) -> None:
    """What becomes of spoiled, foreign and unevenly lit frames."""
    for folder in ("gong/spoiled", "gong/good", "not-halpha", "onset", "amateur"):
        print(folder, statuses(sorted((data / folder).iterdir()), segmenter), flush=True)


if __name__ == "__main__":
    checks = {check.__name__: check for check in (alterations, enhanced, labelled, judged)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(checks))
    parser.add_argument("--weights")
    arguments = parser.parse_args()
    for name in arguments.checks or checks:
        checks[name](arguments.data, chasefil.FilamentSegmenter(arguments.weights))
