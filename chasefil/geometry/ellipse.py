"""Ellipses in pixel coordinates, and fitting them to points."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy.linalg import polar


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
        (a, b), (c, d) = self.axes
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
    """An ellipse that is fitted with equal axes."""

    @classmethod
    def from_estimate(cls, points: np.ndarray) -> Self:
        """The best circle through three points or more."""
        *center, offset = np.linalg.lstsq(np.column_stack([2 * points, np.ones(len(points))]), (points**2).sum(1))[0]
        return cls(np.array(center), np.sqrt(max(offset + np.dot(center, center), 0)) * np.eye(2))
