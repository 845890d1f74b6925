"""The detector, on real frames that it was not trained on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import cv2
import numpy as np
from scipy import ndimage

import chasefil
from chasefil.training.metrics import score
from validation.setting import Setting, spread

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


def alterations(setting: Setting) -> Iterator[str]:
    """Total area of altered frames over that of the plain ones."""
    segmenter, ratios, suspect = chasefil.FilamentSegmenter(), defaultdict(list), Counter()
    for path in (path for pattern, step in UNSEEN.items() for path in setting.files(pattern)[::step]):
        plain, picture = segmenter.detect(chasefil.read_image(path)), cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        for name, alter in ALTERATIONS.items():
            pixels = alter(picture).round().clip(0, 255)[::-1]
            altered = segmenter.detect(chasefil.read_image((pixels, {}), date=plain.time))
            ratios[name].append(total_area(altered) / total_area(plain))
            suspect[name] += bool(altered.problems)
    for name, own in ratios.items():
        within = np.count_nonzero(abs(np.array(own) - 1) <= 0.1)
        yield f"{name}: {spread(own)}; {within} of {len(own)} within 10 %, {suspect[name]} suspect"


def enhanced(setting: Setting) -> Iterator[str]:
    """Total area of BBSO's enhanced frames over that of the same exposures, plain."""
    segmenter, ratios = chasefil.FilamentSegmenter(), []
    for path in setting.files("enhanced/*"):
        plain = setting.data / "bbso/2015-08-pairs" / path.name.replace("_fr_", "_fl_")
        ours, theirs = (segmenter.detect(chasefil.read_image(one)) for one in (path, plain))
        if not (ours.problems or theirs.problems):
            ratios.append(total_area(ours) / total_area(theirs))
    yield f"{spread(ratios)}; {np.count_nonzero(abs(np.array(ratios) - 1) <= 0.05)} of {len(ratios)} within 5 %"


def labelled(setting: Setting) -> Iterator[str]:
    """Scores against other people's masks."""
    for folder in setting.files("labelled/*"):
        yield f"{folder.name}: {chasefil.FilamentSegmenter().evaluate(folder / 'images', folder / 'labels')}"


def folds(setting: Setting) -> Iterator[str]:
    """Scores on CHASE, of the folds before and after training for agreement, and of the published masks."""
    ious = {}
    for stem in ("morden", "teacher", "default"):
        cases, reached, limb, found = [], [], np.zeros((2, 2)), []
        for path, weights in setting.held_out(stem):
            image = chasefil.read_image(path)
            true, published = (
                cv2.imread(str(path.parents[1] / folder / path.name), cv2.IMREAD_GRAYSCALE)[::-1] > 0
                for folder in ("labels", "morden")
            )
            mask = published if stem == "morden" else chasefil.FilamentSegmenter(weights).detect(image).to_mask()
            cases.append((path.stem, mask, true))
            (x, y), (rows, columns) = image.wcs.world_to_pixel_values(0, 0), np.indices(true.shape)
            radius = np.hypot(columns - x, rows - y) * image.scale[0].value / image.meta["ha_limb"]
            outer = radius > 0.95
            reached.append((mask & true).sum() / (mask & (radius <= radius[true].max()) | true).sum())
            limb += [[(mask & true)[part].sum(), (mask | true)[part].sum()] for part in (outer, ~outer)]
            pieces = ndimage.label(true, np.ones((3, 3)))[0]
            sizes = np.bincount(pieces.ravel())
            covered = np.bincount(pieces[mask], minlength=len(sizes))
            found += zip(sizes[1:] * image.scale[0].value ** 2, (2 * covered >= sizes)[1:], strict=True)
        scores, (areas, is_found) = score(cases), np.array(found).T
        ious[stem], sizes = np.array(scores.table["iou"]), np.digitize(areas, [300, 1000])
        yield f"{stem}: {scores}"
        yield "  IoU beyond 0.95 R {:.2f}, and within {:.2f}".format(*limb[:, 0] / limb[:, 1])
        yield f"  IoU as far out as each image's labels reach {np.mean(reached):.3f}"
        shares = np.bincount(sizes, is_found) / np.bincount(sizes)
        yield f"  pieces found, under 300 arcsec2, to 1,000, and over: {shares.round(2)}"
    change = ious["default"] - ious["teacher"]
    yield f"Training for agreement changes IoU by {change.mean():+.3f} ± {change.std(ddof=1) / len(change) ** 0.5:.3f}"
