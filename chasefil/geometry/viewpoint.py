"""Where the Sun was seen from, and the geometry between the sky and the solar globe.

Tracking projects every filament into every frame, where sunpy's transformations would cost more than all the
rest. The two projections here are therefore plain numpy, and the tests hold them to sunpy's.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import astropy.units as u
import numpy as np
from astropy.coordinates import BaseCoordinateFrame, SkyCoord
from astropy.time import Time
from astropy.wcs.wcsapi import BaseLowLevelWCS
from ndcube.wcs.tools import unwrap_wcs_to_fitswcs
from sunpy.coordinates import HeliographicCarrington, HeliographicStonyhurst, Helioprojective, get_earth
from sunpy.coordinates.wcs_utils import solar_frame_to_wcs_mapping
from sunpy.sun import constants

from chasefil._util.times import time_in_header
from chasefil._util.units import number_in
from chasefil.exceptions import InputError

SOLAR_RADIUS = float(constants.radius.to_value(u.m))
ARCSEC = np.pi / 648000  # radians


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """An observer at one time: Stonyhurst longitude and latitude (B0) in degrees, distance in metres."""

    time: Time
    longitude: float
    latitude: float
    distance: float
    #: `carrington_offset` where it has been stored, as working it out takes longer than tracking a frame.
    known_offset: float | None = None

    @classmethod
    def of(cls, observer: SkyCoord | BaseCoordinateFrame, time: Time) -> "Viewpoint":
        """From an observer's Stonyhurst coordinate."""
        longitude, latitude = float(observer.lon.to_value(u.deg)), float(observer.lat.to_value(u.deg))
        # Rounded so as to come back unchanged from a header, or astropy would take it for another observer.
        return cls(time.utc, round(longitude, 8), round(latitude, 8), round(float(observer.radius.to_value(u.m)), 0))

    @classmethod
    def earth(cls, time: Time) -> "Viewpoint":
        """The centre of the Earth."""
        return cls.of(get_earth(time), time)

    @classmethod
    def in_header(cls, header: Mapping[str, Any], time: Time) -> "Viewpoint":
        """The observer that a header names in Stonyhurst or Carrington coordinates, or else the Earth."""
        for keys in (("HGLN_OBS", "HGLT_OBS"), ("CRLN_OBS", "CRLT_OBS")):
            if header.get("DSUN_OBS") and all(key in header for key in keys):
                longitude, latitude, distance = (number_in(header, key) for key in (*keys, "DSUN_OBS"))
                if abs(latitude) > 90:
                    raise InputError(f"the header's {keys[1]} of {latitude:g} degrees is not a latitude")
                view = cls(time, longitude, latitude, _in_metres(distance))
                offset = view.carrington_offset if keys[0] == "CRLN_OBS" else 0
                return replace(
                    view, longitude=float(np.remainder(longitude - offset + 180, 360) - 180) if offset else longitude
                )
        return cls.earth(time)

    @classmethod
    def in_wcs(cls, wcs: BaseLowLevelWCS) -> "Viewpoint":
        """That of any helioprojective WCS, at the start of the observation: its coordinates carry the middle."""
        try:
            cards = unwrap_wcs_to_fitswcs(wcs)[0]
        except TypeError:  # it is not FITS underneath
            (coordinates,) = (arguments["frame"] for _, _, arguments, *_ in wcs.world_axis_object_classes.values())
            cards = solar_frame_to_wcs_mapping(coordinates)
        header = cards.to_header()
        if (time := time_in_header(header)) is None:
            raise InputError("the WCS has no time of day: set DATE-OBS")
        return cls.in_header(header, time)

    def is_near(self, other: "Viewpoint") -> bool:
        """Whether two observers are as close as those on and around the Earth are."""
        turn = np.hypot((self.longitude - other.longitude + 180) % 360 - 180, self.latitude - other.latitude)
        return bool(turn < 0.05 and abs(self.distance / other.distance - 1) < 5e-4)

    @cached_property
    def helioprojective(self) -> Helioprojective:
        """The coordinate system of this observer's sky."""
        observer = HeliographicStonyhurst(
            self.longitude * u.deg, self.latitude * u.deg, self.distance * u.m, obstime=self.time
        )
        return Helioprojective(observer=observer, obstime=self.time, rsun=SOLAR_RADIUS * u.m)

    @cached_property
    def carrington_offset(self) -> float:
        """Carrington minus Stonyhurst longitude, in degrees."""
        if self.known_offset is not None:
            return self.known_offset
        observer = self.helioprojective.observer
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

    @property
    def kilometres_per_arcsec(self) -> float:
        """On the sky, at the front of the Sun."""
        return ARCSEC * (self.distance - SOLAR_RADIUS) / 1e3

    @cached_property
    def is_at_earth(self) -> bool:
        """Whether the observer is on or around the Earth."""
        return self.is_near(Viewpoint.earth(self.time))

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


def _in_metres(distance: float) -> float:
    """DSUN_OBS is written in several units. Every observer has been 0.04 to 2 AU away, so its size tells which."""
    for unit in (u.m, u.km, u.AU, u.cm, u.R_sun):
        if 0.04 < unit.to(u.AU, distance) < 2:
            return float(unit.to(u.m, distance))
    raise InputError(f"the header's DSUN_OBS of {distance:g} is not a distance from the Sun in metres")


def unit_vectors(longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """Points (..., 3) on the unit globe, from degrees: west, north and towards longitude 0."""
    longitude, latitude = np.radians(longitude), np.radians(latitude)
    return np.stack([np.cos(latitude) * np.sin(longitude), np.sin(latitude), np.cos(latitude) * np.cos(longitude)], -1)
