"""Ellipses in pixel coordinates, and fitting them to points."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy.linalg import polar

_COMPLEX, _BOTH = np.array([1, 1j]), np.ones(2)


@dataclass(frozen=True)
class Ellipse:
    """The unit circle, stretched by the symmetric matrix ``axes`` and moved to ``center``."""

    center: np.ndarray
    axes: np.ndarray

    @classmethod
    def from_estimate(cls, points: np.ndarray) -> Self:
        """The best ellipse through five points or more. The name is the one that scikit-image's RANSAC calls."""
        points = np.resize(points, (max(len(points), 5), 2))  # RANSAC refits even its poorest consensus
        middle = points.mean(0)
        center, diameters, degrees = cv2.fitEllipseDirect((points - middle).astype("f4"))
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        turn = np.array([[cos, -sin], [sin, cos]])
        return cls(middle + center, turn * np.divide(diameters, 2) @ turn.T)

    @property
    def radius(self) -> float:
        """That of the circle with the same area."""
        (a, b), (c, d) = self.axes.tolist()
        return float(abs(a * d - b * c) ** 0.5)

    @property
    def ovalness(self) -> float:
        """The long axis over the short one, minus one."""
        short, long = np.linalg.eigvalsh(self.axes)
        return float(long / short - 1) if short > 0 else np.inf

    def distances(self, points: np.ndarray) -> np.ndarray:
        """From the centre, in units that make the ellipse 1."""
        unit = (points - self.center) @ np.linalg.inv(self.axes)
        return np.hypot(unit[..., 0], unit[..., 1])

    def residuals(self, points: np.ndarray) -> np.ndarray:
        """How far points lie outside it, in pixels."""
        return (self.distances(points) - 1) * self.radius

    def transformed(self, matrix: np.ndarray, shift: np.ndarray | float = 0) -> "Ellipse":
        """Its image under an affine map."""
        return Ellipse(matrix @ self.center + shift, polar(matrix @ self.axes, "left")[1])


class Circle(Ellipse):
    """An ellipse with equal axes. RANSAC tries hundreds on an image, so each takes as few array calls as it can."""

    ovalness = 0.0

    @classmethod
    def from_estimate(cls, points: np.ndarray) -> Self:
        """The best circle through three points or more."""
        z = points @ _COMPLEX
        z -= (middle := z.sum() / len(z))
        squared = (z * z.conj()).real
        # The normal equations of |z|² = 2 Re(z c*) + k, which points on a line leave without a solution.
        spread, stretch, skew = squared.sum(), z @ z, z @ squared
        center = (spread * skew - stretch * skew.conjugate()) / (spread**2 - abs(stretch) ** 2 or np.inf)
        radius = (spread / len(z) + abs(center) ** 2) ** 0.5
        return cls(np.array([(middle + center).real, (middle + center).imag]), np.array([[radius, 0], [0, radius]]))

    def residuals(self, points: np.ndarray) -> np.ndarray:
        """How far points lie outside it, in pixels."""
        offsets = points - self.center
        return np.asarray(np.sqrt(np.square(offsets) @ _BOTH) - self.radius)
