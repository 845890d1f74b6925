"""Corrections to the direction of north that an input states."""

from typing import NamedTuple

import numpy as np

from chasefil.geometry.disk import rotation_matrix


class Orientation(NamedTuple):
    """North lies ``turn`` degrees anticlockwise of where it was stated to; with that undone, east may be mirrored."""

    turn: float = 0.0
    mirror: bool = False

    @property
    def matrix(self) -> np.ndarray:
        """From the stated sky to the true one."""
        return rotation_matrix(self.turn) * [[-1 if self.mirror else 1], [1]]

    def then(self, other: "Orientation") -> "Orientation":
        """This correction, followed by another."""
        turn = self.turn + (-other.turn if self.mirror else other.turn)
        return Orientation(round(180 - (180 - turn) % 360, 2), self.mirror != other.mirror)

    def is_near(self, other: "Orientation", degrees: float) -> bool:
        """Whether two corrections agree."""
        return self.mirror == other.mirror and abs((self.turn - other.turn + 180) % 360 - 180) < degrees


UPRIGHT, UPSIDE_DOWN = Orientation(), Orientation(180.0, True)


def p_angle(days: float) -> float:
    """Degrees from celestial to solar north at a modified Julian date, to 0.02° (Meeus 1998, chapters 25 and 29).

    sunpy's goes through the Earth's orientation, for which astropy may download tables.
    """
    elapsed = days - 51544.5
    anomaly = np.radians(357.529 + 0.98560028 * elapsed)
    longitude = np.radians(280.459 + 0.98564736 * elapsed + 1.915 * np.sin(anomaly) + 0.02 * np.sin(2 * anomaly))
    node = np.radians(75.76 + 1.396 * elapsed / 36525)
    tilts = np.cos([longitude, longitude - node]) * np.tan(np.radians([23.44, 7.25]))
    return float(-np.degrees(np.arctan(tilts).sum()))
