"""What becomes of spoiled frames, good ones, and those that are no H-alpha positives."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import chasefil
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.preprocessing.quality import problems_of
from chasefil.preprocessing.recognition import check_looks_like_halpha
from validation.setting import Setting

GOOD = ("gong/good", "onset", "amateur", "labelled/ground/images", "chase/images")


def status_of(path: Path, *, negative: bool = False) -> str:
    """As a run would give it."""
    try:
        # The date sets only the plate scale, and some of these pictures have none.
        image = chasefil.read_image(path, date="2015-04-04T12:00")
        if negative:
            image = chasefil.read_image((image.data.max() - image.data, {}), date=image.date)
        check_looks_like_halpha(flat := FlatImage.of(image))
    except chasefil.ChasefilError:
        return "refused"
    return "suspect" if problems_of(flat) else "ok"


def judged(setting: Setting) -> Iterator[str]:
    """The frames as they are."""
    for folder in ("gong/spoiled", "not-halpha", *GOOD, "labelled/magfilo/images"):
        yield f"{folder}: {dict(Counter(map(status_of, setting.files(f'{folder}/*'))))}"


def negatives(setting: Setting) -> Iterator[str]:
    """The good frames, inverted."""
    paths = [path for folder in GOOD for path in setting.files(f"{folder}/*")] + setting.files("archive/bbso/*")[::20]
    yield str(dict(Counter(status_of(path, negative=True) for path in paths)))
