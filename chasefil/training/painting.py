"""Cut-outs with drawn filaments, as in simulations and in tests of completeness.

Without them, a network that has learnt to pass over lettering passes over every filament with a smooth edge.
"""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from chasefil.preprocessing.flat_image import FlatImage

__all__ = ["painted"]


def painted(flat: FlatImage, labels: np.ndarray, random: Generator) -> tuple[FlatImage, np.ndarray]:
    """Give a square from the middle half of a whole disk, or plain noise in its place, with filaments drawn on it."""
    side = int(random.choice([200, 300, 450, 640, 640]))
    corner = (flat.disk.center + random.uniform(-300, 300, 2) - side / 2).astype(int)
    box = slice(corner[1], corner[1] + side), slice(corner[0], corner[0] + side)
    data, labels = flat.relative[box], labels[box] > 0
    if random.random() < 0.5:
        noise = cv2.GaussianBlur(random.normal(size=data.shape), (0, 0), random.choice([0.1, 0.1, 1, 1.5, 2.5, 4]))
        data, labels = 1 + np.exp(random.uniform(-6, -2.8)) * noise / noise.std(), np.zeros_like(labels)
    for _ in range(max(side**2 // 60_000, 1)):
        body = cv2.GaussianBlur(_drawn(side, random), (0, 0), random.uniform(0.1, 2))
        data, labels = data * (1 - random.uniform(0.2, 0.6) * body), labels | (body > 0.4)
    disk = replace(flat.disk, shape=data.shape, center=flat.disk.center - corner)
    return FlatImage.on_disk(data.astype(np.float32), disk), labels


def _drawn(side: int, random: Generator) -> np.ndarray:
    """A bar or a bent band, blunt or tapered."""
    length, width, taper = random.uniform(50, min(0.8 * side, 300)), random.uniform(6, 22), random.choice([0, 0, 0.8])
    along = np.linspace(-0.5, 0.5, 40)
    bend = random.choice([0, 0.06, 0.15]) * np.sin(random.uniform(3, 9) * along + random.uniform(0, 6))
    path = length * (along + 1j * bend) * np.exp(1j * random.uniform(0, np.pi))
    points = (np.c_[path.real, path.imag] + random.uniform(0.2, 0.8, 2) * side).astype(int).tolist()
    body = np.zeros((side, side), np.float32)
    for start, end, part in zip(points, points[1:], along, strict=False):
        cv2.line(body, start, end, (1,), max(round(min(width, length / 4) * (1 - 4 * taper * part**2)), 2))
    return body
