"""Where the Sun was seen from, and the geometry between the sky and the solar globe.

Tracking projects every filament into every frame, where sunpy's transformations would cost more than all the
rest. The two projections here are therefore plain numpy, and the tests hold them to sunpy's.
"""

from dataclasses import dataclass
from functools import cached_property

import astropy.units as u
import numpy as np
from astropy.coordinates import BaseCoordinateFrame, SkyCoord
from astropy.time import Time
from sunpy.coordinates import HeliographicCarrington, HeliographicStonyhurst, Helioprojective, get_earth
from sunpy.sun import constants

SOLAR_RADIUS = float(constants.radius.to_value(u.m))
ARCSEC = np.pi / 648000  # radians


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """An observer at one time: Stonyhurst longitude and latitude (B0) in degrees, distance in metres."""

    time: Time
    longitude: float
    latitude: float
    distance: float

    @classmethod
    def of(cls, observer: SkyCoord | BaseCoordinateFrame, time: Time) -> "Viewpoint":
        """From an observer's coordinate in the Stonyhurst frame."""
        longitude, latitude = float(observer.lon.to_value(u.deg)), float(observer.lat.to_value(u.deg))
        return cls(time.utc, longitude, latitude, float(observer.radius.to_value(u.m)))

    @classmethod
    def earth(cls, time: Time) -> "Viewpoint":
        """The centre of the Earth."""
        return cls.of(get_earth(time), time)

    @cached_property
    def frame(self) -> Helioprojective:
        """The helioprojective frame of this observer."""
        observer = HeliographicStonyhurst(
            self.longitude * u.deg, self.latitude * u.deg, self.distance * u.m, obstime=self.time
        )
        return Helioprojective(observer=observer, obstime=self.time, rsun=SOLAR_RADIUS * u.m)

    @cached_property
    def carrington_offset(self) -> float:
        """Carrington minus Stonyhurst longitude, in degrees."""
        observer = self.frame.observer
        carrington = observer.transform_to(HeliographicCarrington(observer="self", obstime=self.time))
        return float(carrington.lon.deg) - self.longitude

    @cached_property
    def isot(self) -> str:
        """The time as text."""
        return str(self.time.isot)

    @cached_property
    def days(self) -> float:
        """The time as a modified Julian date."""
        return float(self.time.mjd)

    @property
    def solar_radius(self) -> float:
        """The photosphere's apparent radius in arcsec."""
        return float(np.arcsin(SOLAR_RADIUS / self.distance) / ARCSEC)

    def to_globe(self, sky: np.ndarray, radius: float = 1.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Stonyhurst longitude and latitude (degrees) and μ of ``sky`` points (..., 2) in arcsec; NaN off the disk.

        ``radius`` is that of the globe, in solar radii.
        """
        distance = self.distance / (SOLAR_RADIUS * radius)
        west, north = sky[..., 0] * ARCSEC, sky[..., 1] * ARCSEC
        ray_x, ray_y, ray_z = np.cos(north) * np.sin(west), np.sin(north), np.cos(north) * np.cos(west)
        with np.errstate(invalid="ignore"):
            mu = np.sqrt(1 - distance**2 * (ray_x**2 + ray_y**2))
        reach = distance * ray_z - mu
        x, y, z = reach * ray_x, reach * ray_y, distance - reach * ray_z
        cos, sin = np.cos(np.radians(self.latitude)), np.sin(np.radians(self.latitude))
        longitude = np.degrees(np.arctan2(x, z * cos - y * sin)) + self.longitude
        return (longitude + 180) % 360 - 180, np.degrees(np.arcsin(np.clip(y * cos + z * sin, -1, 1))), mu

    def to_sky(self, longitude: np.ndarray, latitude: np.ndarray, radius: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
        """The inverse of `to_globe`: points (..., 2) in arcsec, and their μ, which is negative behind the limb."""
        distance = self.distance / (SOLAR_RADIUS * radius)
        x, polar, towards = np.moveaxis(unit_vectors(longitude - self.longitude, latitude), -1, 0)
        cos, sin = np.cos(np.radians(self.latitude)), np.sin(np.radians(self.latitude))
        y, z = polar * cos - towards * sin, towards * cos + polar * sin
        reach = np.sqrt(x**2 + y**2 + (distance - z) ** 2)
        sky = np.stack([np.arctan2(x, distance - z), np.arcsin(y / reach)], -1) / ARCSEC
        return sky, (distance * z - 1) / reach


def unit_vectors(longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """Points (..., 3) on the unit globe, from degrees: west, north and towards longitude 0."""
    longitude, latitude = np.radians(longitude), np.radians(latitude)
    return np.stack([np.cos(latitude) * np.sin(longitude), np.sin(latitude), np.cos(latitude) * np.cos(longitude)], -1)
