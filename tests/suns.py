"""One Sun, drawn through any linear optics with numpy and scipy alone, and where its marks then lie."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy import ndimage

TIME = "2023-09-16T04:16:20.000"
RADIUS = 953.9  # arcsec, on that day
MARKS = np.array([[300.0, 450], [-820, -200], [150, -880], [0, 0]])  # west and north, in arcsec


@cache
def _mottles():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(600, 600)), 1.2)
    return noise / noise.std()


def turn(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def oval(ovalness, degrees=0):
    """A stretch along one direction."""
    return turn(degrees) @ np.diag([1 + ovalness, 1]) @ turn(-degrees)


@dataclass
class View:
    """``optics`` takes arcsec to pixels from the disk's centre, with row 0 at the bottom."""

    optics: np.ndarray = field(default_factory=lambda: np.eye(2) / 3)
    shape: tuple = (720, 760)
    center: tuple = (385.3, 352.6)
    radius: float = RADIUS

    def image(self, sky=0.0, flattened=False):
        """The quiet disk centre is 1."""
        rows, columns = np.indices(self.shape)
        west, north = np.tensordot(np.linalg.inv(self.optics), [columns - self.center[0], rows - self.center[1]], 1)
        distance = np.hypot(west, north)
        disk = 1 if flattened else 0.6 + 0.4 * np.sqrt(np.clip(1 - (distance / self.radius) ** 2, 0, 1))
        disk = disk * (1 + 0.05 * ndimage.map_coordinates(_mottles(), [north / 4 + 300, west / 4 + 300], order=1))
        for x, y in MARKS:
            near = (abs(west - x) < 100) & (abs(north - y) < 100)
            disk[near] *= 1 - 0.5 * np.exp(-((np.hypot(west[near] - x, north[near] - y) / 20) ** 2))
        inside = np.clip((self.radius - distance) * np.sqrt(abs(np.linalg.det(self.optics))) + 0.5, 0, 1)
        return (inside * disk + (1 - inside) * sky).astype("f4")

    def error(self, image):
        """How far, in arcsec, a Map of this view puts the marks from their true places."""
        found = image.wcs.pixel_to_world(*(MARKS @ self.optics.T + self.center).T)
        return np.hypot(found.Tx.arcsec - MARKS[:, 0], found.Ty.arcsec - MARKS[:, 1]).max()

    def cards(self, scale=3.0):
        """A plain header, which says nothing of the orientation."""
        cards = {"DATE-OBS": TIME, "CTYPE1": "HPLN-TAN", "CTYPE2": "HPLT-TAN", "CUNIT1": "arcsec", "CUNIT2": "arcsec"}
        return cards | {"CRPIX1": self.center[0] + 1, "CRPIX2": self.center[1] + 1, "CDELT1": scale, "CDELT2": scale}
