"""How evenly a disk is lit: the smooth gradient of its optics, and the shade of clouds."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.polynomial import legendre

from chasefil._util.boxes import binned, circle, grown, pieces_holding
from chasefil.geometry.disk import Disk

_CELL = 8.0  # arcsec: the grid on which all this is measured
# A surface of this degree follows vignetting and a filter's uneven passband, and nothing under about 400 arcsec.
_DEGREE = 6
_INNER_MU = 0.25  # nearer the limb, an error of its fit outweighs the light
_LEAST_TEXTURE = 0.003  # real chromospheres have more; it keeps a drawn one from making any dip a shade
# Cloud darkens all of a circle that is wider than any filament, by this many textures. Clear frames have 0 to 1.
_CLOUD_WIDTH, _CLOUD_DEPTH = 160.0, 4.0
# A shade is this dark. Under thinner cloud, the filaments' area changes by a few per cent.
_SHADE_DEPTH = 8.0
# It reaches as far as it is this dark over half of that width, and then by a margin in arcsec for its soft edge.
_SHADE_EDGE, _SHADE_MARGIN = 2.0, 32.0
_GLARE_HEIGHT, _GLARE_WIDTH = 30.0, 100.0  # in two years of frames, plage of this width reaches 23


@dataclass(frozen=True, eq=False)
class Illumination:
    """The light of a whole disk, on a grid of ``factor`` pixels."""

    factor: int
    #: The smooth gradient and the thin cloud, as a factor whose median is about 1.
    gradient: np.ndarray
    #: What is left of the brightness without the smooth gradient and fine detail, in units of the texture.
    patches: np.ndarray
    #: The same without what is bright, or too narrow for a cloud.
    veil: np.ndarray
    inner: np.ndarray
    scale: float

    @classmethod
    def of(cls, relative: np.ndarray, usable: np.ndarray, disk: Disk) -> "Illumination | None":
        """Measure a flattened image. None if under half of the disk is in view: one active region would mislead."""
        factor = min(max(round(_CELL / disk.scale), 1), *disk.shape)
        grid = disk.binned(factor)
        inner = (binned(usable.view("u1"), factor) > 0) & (grid.mu() > _INNER_MU)
        if np.count_nonzero(inner) * grid.scale**2 < 0.5 * np.pi * disk.limb**2:
            return None
        brightness = np.log(binned(relative, factor).clip(0.05))
        detail = brightness - cv2.GaussianBlur(brightness, (0, 0), 12 / grid.scale)
        texture = max(0.75 * float(np.median(abs(detail[inner]))), _LEAST_TEXTURE)
        smooth = cv2.medianBlur(brightness, 5)
        surface = _surface(smooth, inner, grid, texture)
        patches = (smooth - surface) * inner / texture
        veil = cv2.morphologyEx(patches, cv2.MORPH_CLOSE, circle(round(_CLOUD_WIDTH / grid.scale) // 2)).clip(max=0)
        thin = cv2.GaussianBlur(veil.clip(-_SHADE_DEPTH), (0, 0), _CLOUD_WIDTH / 8 / grid.scale)
        gradient = np.exp(surface - np.median(surface[inner]) + texture * thin)
        return cls(factor, gradient, patches, veil, inner, grid.scale)

    def _wide(self, where: np.ndarray, width: float) -> np.ndarray:
        """The part of a mask of this grid that circles of ``width`` arcsec can cover."""
        return cv2.morphologyEx(where.view("u1"), cv2.MORPH_OPEN, circle(round(width / self.scale) // 2)).view(bool)

    @cached_property
    def shade(self) -> np.ndarray:
        """The cells in the shadow of a cloud that is too thick to be evened out."""
        cores = self.veil < -_SHADE_DEPTH
        if not cores.any():
            return cores
        reach = self._wide(self.patches < -_SHADE_EDGE, _CLOUD_WIDTH / 2)
        return grown(pieces_holding(reach, cores), _SHADE_MARGIN / self.scale)

    @property
    def patchiness(self) -> float:
        """How dark the darkest tenth of the disk outside the shade is, in units of the texture."""
        clear = self.inner & ~self.shade
        return -float(np.quantile(self.patches[clear], 0.1)) if clear.any() else np.inf

    @property
    def has_glare(self) -> bool:
        """Whether a wide patch is brighter than any plage. GONG's software brightens thick cloud so, as sky."""
        return bool(self._wide(self.patches > _GLARE_HEIGHT, _GLARE_WIDTH).any())

    @property
    def is_clouded(self) -> bool:
        """Whether any cloud shows, even one that is thin."""
        return self.has_glare or bool(self.veil.min() < -_CLOUD_DEPTH)

    def on_image(self, cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Bring a float32 array of this grid onto the image's."""
        rows, columns = (size * self.factor for size in cells.shape)
        enlarged = cv2.resize(cells, (columns, rows))
        return cv2.copyMakeBorder(enlarged, 0, shape[0] - rows, 0, shape[1] - columns, cv2.BORDER_REPLICATE)


def _surface(brightness: np.ndarray, inner: np.ndarray, grid: Disk, texture: float) -> np.ndarray:
    """The polynomial that fits the quiet Sun, giving little weight to plage, filaments and shade."""
    y, x = (
        ((np.arange(size) - middle) * grid.scale / grid.limb).clip(-1, 1)
        for size, middle in zip(grid.shape, grid.center[::-1], strict=True)
    )
    rows, columns = (4 * index for index in np.nonzero(inner[::4, ::4]))
    orders = np.add.outer(*[np.arange(_DEGREE + 1)] * 2)
    used = orders <= _DEGREE
    terms, values = legendre.legvander2d(y[rows], x[columns], [_DEGREE] * 2)[:, used.ravel()], brightness[rows, columns]
    # The penalty keeps the surface tame where part of the disk is missing.
    penalty, weights = np.diag(1e-3 * orders[used] ** 2), np.ones(len(values))
    coefficients = np.zeros(used.shape)
    # The low orders go first, so that a shade is an outlier before the surface can bend to it.
    for degree in (2, 2, 2, 4, 4, 4, _DEGREE, _DEGREE, _DEGREE):
        free = orders[used] <= degree
        weighted = terms[:, free].T * weights
        fitted = np.linalg.solve(weighted @ terms[:, free] + penalty[free][:, free], weighted @ values)
        errors = values - terms[:, free] @ fitted
        weights = 1 / (1 + (errors / (2 * max(texture, np.median(abs(errors))))) ** 2)
    coefficients[used] = fitted
    surface = legendre.legvander(y, _DEGREE) @ coefficients @ legendre.legvander(x, _DEGREE).T
    return np.asarray(surface.clip(surface[inner].min(), surface[inner].max()), np.float32)
