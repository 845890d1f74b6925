"""The limb and the spines, in real images and masks."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import cv2
import numpy as np
from scipy import ndimage
from sunpy.map import GenericMap

import chasefil
from chasefil.geometry.limb import fit_limb
from validation.setting import Setting, spread

TELESCOPES = ("chase/images/*", "archive/bbso/*", "gong/good/*", "gong/2015-03-hourly/*")


def gridded(picture: np.ndarray, _sky: np.ndarray) -> np.ndarray:
    """Under white lines."""
    rows, columns = np.indices(picture.shape) % (len(picture) // 12)
    return np.where((rows < len(picture) / 1000) | (columns < len(picture) / 1000), 255, picture)


#: From a picture and the mask of its sky. A picture may change its height, but not its width.
ALTERED: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "3 % oval": lambda picture, _: cv2.resize(picture, None, fx=1, fy=1.03),
    "squeezed to 2:1": lambda picture, _: cv2.resize(picture, None, fx=1, fy=0.5, interpolation=cv2.INTER_AREA),
    "on a white sky": lambda picture, sky: np.where(sky, 255, picture),
    "under a grid": gridded,
}


def moved(plain: GenericMap, altered: np.ndarray) -> float:
    """The farthest, in arcsec, that a point of the limb lies in an altered picture from where it should."""
    image, angles = chasefil.read_image((altered, {}), date=plain.date), np.linspace(0, 2 * np.pi, 36)
    sky = plain.meta["ha_limb"] / 3600 * np.array([np.cos(angles), np.sin(angles)])
    x, y = plain.wcs.world_to_pixel_values(*sky)
    found = np.array(image.wcs.pixel_to_world_values(x, (y + 0.5) * len(altered) / len(plain.data) - 0.5))
    # An array does not name its instrument, whose limb may lie higher.
    found = ((found + 180) % 360 - 180) * plain.meta["ha_limb"] / image.meta["ha_limb"]
    return float(3600 * np.hypot(*(found - sky)).max())


def limbs(setting: Setting) -> Iterator[str]:
    """GONG puts its limb at 900 px."""
    images = map(chasefil.read_image, setting.files("gong/good/*"))
    yield f"GONG's radius less 900 px: {spread(one.meta['ha_limb'] / one.scale[0].value - 900 for one in images)}"
    figures = defaultdict(list)
    for image in map(chasefil.read_image, setting.files("chase/images/*")):
        figures["CHASE's limb from an ellipse, rms"].append(fit_limb(image.data).scatter * image.scale[0].value)
    for pattern in TELESCOPES:
        for plain in map(chasefil.read_image, setting.files(pattern)[:9:4]):
            (x, y), (rows, columns) = plain.wcs.world_to_pixel_values(0, 0), np.indices(plain.data.shape)
            sky = np.hypot(columns - x, rows - y) * plain.scale[0].value > plain.meta["ha_limb"]
            for name, alter in ALTERED.items():
                figures[name].append(moved(plain, alter(plain.data, sky)))
    yield from (f"{name}: {spread(values, 1)} arcsec, of {len(values)}" for name, values in figures.items())


def spines(setting: Setting) -> Iterator[str]:
    """The lengths of the labelled CHASE pieces, as they are, turned by 30 degrees, and halved."""
    lengths, changes = [], []
    for path in setting.files("chase/images/*"):
        catalog = chasefil.FilamentCatalog.from_mask(path.parents[1] / "labels" / path.name, chasefil.read_image(path))
        pieces = ndimage.label(catalog.to_mask(), np.ones((3, 3)))[0]
        for number, box in enumerate(ndimage.find_objects(pieces), 1):
            mask = np.pad(pieces[box] == number, 4).astype("f4")
            versions = ((mask, 1), (ndimage.rotate(mask, 30, order=1), 1), (cv2.resize(mask, None, fx=0.5, fy=0.5), 2))
            own = [
                chasefil.Filament.of_pixels(1, np.argwhere(one >= 0.5)[:, ::-1], catalog.disk).spine().length.value
                * size
                for one, size in versions[: 3 if mask.sum() > 100 else 1]
            ]
            lengths.append(own[0])
            if own[0] > 100 * catalog.disk.scale:
                changes += [abs(other / own[0] - 1) for other in own[1:]]
    yield f"{np.count_nonzero(np.array(lengths) > 0)} of {len(lengths)} pieces have a length"
    yield "Over 100 px, it changes by {:.1%} in the median, and {:.1%} or less for nine in ten".format(
        *np.percentile(changes, [50, 90])
    )
