"""The same Sun through another telescope, sky and image editor.

These act on the image itself, before it is flattened, so that the network meets what the whole preparation makes of
them. The ranges reach a little past what published pictures show.
"""

import string
from collections.abc import Callable

import cv2
import numpy as np
from matplotlib.font_manager import FontProperties, findfont
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from chasefil._util.boxes import binned
from chasefil.preprocessing.flat_image import FlatImage

__all__ = ["altered"]

_DISK_LEVEL = 160  # of 255: room for plage above the quiet Sun
_MID_GREY = 128
_FONTS = ["DejaVu Sans", "DejaVu Serif", "DejaVu Sans Mono", "STIXGeneral"]  # these come with matplotlib
_COARSEST = 5.5  # arcsec a pixel


def altered(flat: FlatImage, random: Generator) -> tuple[FlatImage, int]:
    """Give a randomly altered copy of an image, and the factor by which it was shrunk."""
    data = np.nan_to_num(flat.data, posinf=0, neginf=0)
    data = data * np.float32(_DISK_LEVEL / np.median(data[flat.usable]))
    disk, factor = flat.disk, 1
    if random.random() < 0.15:  # published without its limb darkening, and with more contrast
        data = np.where(flat.usable, _MID_GREY * (1 + random.uniform(1, 6) * (flat.relative - 1)), data)
    for alter, share in _ALTERATIONS:
        if random.random() < share:
            data = alter(data, 1 / disk.scale, random)
    if random.random() < 0.3 and (most := min(int(_COARSEST / disk.scale), min(disk.shape) // 64)) > 1:
        factor = int(random.integers(2, most + 1))
        data, disk = binned(data, factor), disk.binned(factor)
    picture = _compressed(data, 1 / disk.scale, random) if random.random() < 0.3 else _bytes(data).astype(np.float32)
    return FlatImage.on_disk(picture, disk), factor


def _bytes(data: np.ndarray) -> np.ndarray:
    return np.asarray(data.round().clip(0, 255), np.uint8)


def _place(data: np.ndarray, random: Generator) -> np.ndarray:
    return np.asarray(random.uniform(0.1, 0.9, 2) * data.shape[::-1])


def _clouded(data: np.ndarray, arcsec: float, random: Generator) -> np.ndarray:
    """Cirrus, drawn out by the wind, or the soft shadows of thicker wisps."""
    side = max(round(max(data.shape) / arcsec / 6), 8)
    across, along = np.meshgrid(np.fft.fftfreq(side, 6), np.fft.fftfreq(side, 6))
    angle, drawn_out = random.uniform(0, np.pi), np.exp(random.uniform(0, 2))
    frequency = np.hypot(
        across * np.cos(angle) + along * np.sin(angle), drawn_out * (along * np.cos(angle) - across * np.sin(angle))
    )
    # Cloud is far out of focus, so it has no detail as fine as a filament's edge.
    spectrum = np.exp(-((frequency * random.uniform(30, 120)) ** 2)) / (frequency + 1 / 1500) ** random.uniform(1, 1.7)
    field = np.fft.ifft2(spectrum * np.fft.fft2(random.normal(size=(side, side)))).real
    field = (field - field.mean()) / field.std()
    depth = random.uniform(0.01, 0.06) * field if random.random() < 0.6 else 0.15 * np.logaddexp(0, 3 * field - 5)
    return np.asarray(
        data * cv2.resize(np.exp(-depth, dtype=np.float32), data.shape[::-1], None, 0, 0, cv2.INTER_CUBIC)
    )


def _blurred(data: np.ndarray, arcsec: float, random: Generator) -> np.ndarray:
    return cv2.GaussianBlur(data, (0, 0), random.uniform(0.7, 3.5) * arcsec)


def _smeared(data: np.ndarray, arcsec: float, random: Generator) -> np.ndarray:
    reach = max(round(random.uniform(2, 7) * arcsec), 1)
    x, y = np.rint(reach * np.sin(random.uniform(0, np.pi) + np.array([0, np.pi / 2]))).astype(int)
    kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
    cv2.line(kernel, (reach - x, reach - y), (reach + x, reach + y), (1,))
    return cv2.filter2D(data, -1, kernel / kernel.sum())


def _lined(data: np.ndarray, arcsec: float, random: Generator) -> np.ndarray:
    """Dust on a slit, weak rows of a detector, a wire or an aircraft's trail."""
    gain = np.ones_like(data)
    for _ in range(random.integers(3, 10)):
        angle = random.choice([0, np.pi / 2, random.uniform(0, np.pi)])
        middle, half = _place(data, random), max(data.shape) * np.array([np.cos(angle), np.sin(angle)])
        start, end = ((middle + side * half).astype(int).tolist() for side in (-1, 1))
        cv2.line(gain, start, end, (random.uniform(0.6, 0.95),), max(round(random.uniform(1, 3) ** 2 * arcsec), 1))
    return np.asarray(data * cv2.GaussianBlur(gain, (0, 0), random.uniform(0.3, 1.5)))


def _noisy(data: np.ndarray, _arcsec: float, random: Generator) -> np.ndarray:
    return data + random.uniform(0.5, 3) * random.standard_normal(data.shape, np.float32)


def _compressed(data: np.ndarray, _arcsec: float, random: Generator) -> np.ndarray:
    jpeg = cv2.imencode(".jpg", _bytes(data), [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(50, 95))])[1]
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), np.float32)


def _sharpened(data: np.ndarray, arcsec: float, random: Generator) -> np.ndarray:
    smooth = cv2.GaussianBlur(data, (0, 0), np.exp(random.uniform(0.3, 2.8)) * arcsec)
    return np.asarray(data + random.uniform(0.4, 2.2) * (data - smooth))


def _curved(data: np.ndarray, _arcsec: float, random: Generator) -> np.ndarray:
    return np.asarray(_DISK_LEVEL * (data.clip(0) / _DISK_LEVEL) ** float(np.exp(random.uniform(-0.7, 0.6))))


def _locally_enhanced(data: np.ndarray, _arcsec: float, random: Generator) -> np.ndarray:
    tiles = int(random.choice([4, 8, 8, 12, 16]))
    return cv2.createCLAHE(random.uniform(1, 4), (tiles, tiles)).apply(_bytes(data)).astype(np.float32)


def _lettered(data: np.ndarray, arcsec: float, random: Generator) -> np.ndarray:
    """Captions, region numbers, and the rings and boxes that point things out."""
    picture, letters = Image.fromarray(_bytes(data)), list(string.ascii_letters + 4 * string.digits + "  :-/")
    draw = ImageDraw.Draw(picture)
    for _ in range(random.integers(8, 25)):
        grey, start = int(random.choice([0, 0, 255, int(random.integers(110))])), _place(data, random)
        if random.random() < 0.8:
            face = FontProperties(family=[str(random.choice(_FONTS))], weight=str(random.choice(["normal", "bold"])))
            font = ImageFont.truetype(findfont(face), max(np.exp(random.uniform(2.8, 4.5)) * arcsec, 4))
            draw.text(start.tolist(), "".join(random.choice(letters, random.integers(2, 12))), grey, font)
        else:
            corners = [*start, *(start + random.uniform(20, 200, 2) * arcsec)]
            shape = draw.rectangle if random.random() < 0.5 else draw.ellipse
            shape(corners, outline=grey, width=max(round(random.uniform(1, 6) * arcsec), 1))
    return np.array(picture, np.float32)


#: In the order in which light meets them, each with the share of copies that get it.
_ALTERATIONS: tuple[tuple[Callable[[np.ndarray, float, Generator], np.ndarray], float], ...] = (
    (_clouded, 0.25),
    (_blurred, 0.35),
    (_smeared, 0.06),
    (_lined, 0.2),
    (_noisy, 0.2),
    (_compressed, 0.1),
    (_sharpened, 0.3),
    (_curved, 0.15),
    (_locally_enhanced, 0.22),
    (_lettered, 0.25),
)
