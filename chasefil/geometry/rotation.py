"""Carrying points on the Sun from one observation to another."""

from dataclasses import dataclass

import astropy.units as u
import numpy as np
from sunpy.sun.constants import sidereal_rotation_rate
from sunpy.sun.models import differential_rotation

from chasefil.geometry.viewpoint import Viewpoint

CHROMOSPHERE = 1.003  # solar radii
_LATITUDES = np.linspace(-90, 90, 181)
CARRINGTON_RATE = float(sidereal_rotation_rate.to_value(u.deg / u.day))
_DRIFT = differential_rotation(1 * u.day, _LATITUDES * u.deg).deg - CARRINGTON_RATE


def carrington_drift(latitude: np.ndarray | float) -> np.ndarray:
    """Degrees a day in Carrington longitude, by sunpy's default law."""
    return np.interp(latitude, _LATITUDES, _DRIFT)


@dataclass(frozen=True)
class Anchors:
    """Points that turn with the Sun, as rows of (Carrington longitude, latitude, time in days)."""

    rows: np.ndarray
    #: Of the globe that they ride on, in solar radii.
    radius: float

    @classmethod
    def at(cls, sky: np.ndarray, viewpoint: Viewpoint, radius: float) -> "Anchors":
        """From points (..., 2) in arcsec; NaN off the globe."""
        longitude, latitude, _ = viewpoint.to_globe(sky, radius)
        days = np.full_like(latitude, viewpoint.days)
        return cls(np.stack([longitude + viewpoint.carrington_offset, latitude, days], -1), radius)

    def on_globe(self, viewpoint: Viewpoint) -> tuple[np.ndarray, np.ndarray]:
        """Their Stonyhurst longitude and latitude at the viewpoint's time, after differential rotation."""
        longitude, latitude, days = np.moveaxis(self.rows, -1, 0)
        drift = carrington_drift(latitude) * (viewpoint.days - days)
        return longitude + drift - viewpoint.carrington_offset, latitude

    def seen_from(self, viewpoint: Viewpoint) -> tuple[np.ndarray, np.ndarray]:
        """Their place on the viewpoint's sky, and μ, which is negative behind the limb."""
        return viewpoint.to_sky(*self.on_globe(viewpoint), self.radius)


def carried(sky: np.ndarray, source: Viewpoint, target: Viewpoint) -> np.ndarray:
    """Where points of the chromosphere lie on another viewpoint's sky, in arcsec.

    Points off the disk keep their place on the sky; those that have turned behind the limb are NaN.
    """
    moved, mu = Anchors.at(sky, source, CHROMOSPHERE).seen_from(target)
    return np.where(np.isnan(mu)[..., None], sky, np.where(mu[..., None] < 0, np.nan, moved))
