"""A made-up chromosphere that turns."""

from dataclasses import dataclass
from functools import cached_property

import astropy.units as u
import cv2
import numpy as np

from chasefil._util.times import TimeLike, given_time
from chasefil._util.units import check_settings, quantity_input, value_in
from chasefil.geometry.disk import Disk, LimbCheck, rotation_matrix
from chasefil.geometry.rotation import Anchors
from chasefil.geometry.viewpoint import Viewpoint
from chasefil.readers.instruments import chase
from chasefil.simulation.scan import SimulatedScan

PER_DEGREE = 8  # pixels of the globe's chart
CHART = (180 * PER_DEGREE, 360 * PER_DEGREE)
ERUPTION_SPEED, ERUPTION_HOURS = -35.0, 1.5  # km/s


@dataclass(frozen=True)
class SimulatedSun:
    """Filaments, sunspots, plage and network on a globe in differential rotation.

    Parameters
    ----------
    seed
        Fixes everything that is random.
    start
        The time from which scans are counted.
    filaments
        How many, up to 12.
    eruption
        The time after ``start`` at which filament 1 takes off at -35 km/s. It is gone 1.5 hours later.

    Examples
    --------
    >>> import astropy.units as u
    >>> from chasefil.simulation import SimulatedSun
    >>> scan = SimulatedSun(filaments=3).scan(2 * u.hour, binning=8)
    >>> int(scan.labels.max())
    3
    """

    seed: int = 0
    start: TimeLike = "2023-09-16T04:00:00"
    filaments: int = 9
    eruption: u.Quantity[u.hour] | None = None

    def __post_init__(self) -> None:
        check_settings(self)

    @cached_property
    def _chart(self) -> dict[str, np.ndarray]:
        """Layers in Stonyhurst longitude and latitude at the start."""
        random = np.random.default_rng(self.seed)

        def field(size: float) -> np.ndarray:
            coarse = random.standard_normal([round(side / size) + 2 for side in CHART], "f4")
            return cv2.resize(coarse, CHART[::-1], interpolation=cv2.INTER_CUBIC)

        def pixels(longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
            return np.rint(np.stack([longitude + 180, latitude + 90], -1) * PER_DEGREE).astype("i4")

        labels, (body, spots, plage) = np.zeros(CHART, "u1"), np.zeros((3, *CHART), "f4")
        sites = random.permutation([(lon, lat) for lon in (-42, -14, 14, 42) for lat in (-34, 0, 34)])
        sites = np.roll(sites, -int(abs(sites).sum(1).argmin()), axis=0)  # filament 1 lies near disk centre
        along = np.linspace(-1, 1, 60)
        for number, site in enumerate(sites[: self.filaments], 1):
            length, tilt = (12 if number == 1 else random.uniform(6, 11)), random.uniform(-1, 1)
            curve = (
                length
                * (along + 0.15j * np.sin(random.uniform(2, 4) * along + random.uniform(0, 6)))
                * np.exp(1j * tilt)
            )
            points = pixels(site[0] + curve.real, site[1] + curve.imag).tolist()
            widths = random.uniform(5, 9) * (1.2 - along**2) * (1 + 0.25 * np.sin(9 * along + number))
            for first, second, width in zip(points, points[1:], widths, strict=False):
                cv2.line(body, first, second, (1,), max(round(width), 2))
                cv2.line(labels, first, second, (number,), max(round(width), 2) + 8)
        for longitude, latitude in ((-28, 17), (28, -17)):
            cv2.circle(spots, pixels(np.array(longitude), np.array(latitude)).tolist(), 8, (0.6,), -1)
            cv2.ellipse(
                plage, pixels(np.array(longitude - 5), np.array(latitude)).tolist(), (36, 18), 0, 0, 360, (1,), -1
            )
        network = field(2.2)
        plage = cv2.GaussianBlur(plage, (0, 0), 8) * (1 + 0.4 * field(6))
        return {
            "labels": labels,
            "depth": cv2.GaussianBlur(body, (0, 0), 0.8) * (1.8 + 0.3 * field(5)).clip(0.8),
            "velocity": 3 * field(14),
            "core": 1 + 0.05 * network + 0.03 * field(9) + 0.4 * plage,
            "wing": (1 + 0.01 * field(2)) * (1 - cv2.GaussianBlur(spots, (0, 0), 1.5)),
        }

    @quantity_input
    def scan(
        self,
        elapsed: u.Quantity[u.hour] | None = None,
        *,
        binning: int = 4,
        roll: u.Quantity[u.deg] | None = None,
        offset: tuple[float, float] = (0, 0),
    ) -> SimulatedScan:
        """The Sun as CHASE would see it, ``elapsed`` after the start.

        Parameters
        ----------
        elapsed : Quantity, optional
            A time; by default, none.
        binning : int
            Of the detector. 2 gives CHASE's usual 1.04 arcsec pixels.
        roll : Quantity, optional
            The angle of solar north, anticlockwise from the top of the detector.
        offset : tuple of float
            The pixels (x, y) by which the disk is moved.

        Returns
        -------
        SimulatedScan
        """
        hours = 0 if elapsed is None else value_in(elapsed, u.hour, "elapsed", signed=True)
        start = given_time(self.start)
        view, side = Viewpoint.earth(given_time((start + hours * u.hour).isot[:19])), 4224 // binning
        matrix = chase.PLATE_SCALE * binning * rotation_matrix(0 if roll is None else roll.to_value(u.deg))
        limb = LimbCheck(chase.LIMB_HEIGHT * view.solar_radius, 1.0)
        disk = Disk((side, side), np.add(offset, side / 2), matrix, view, {"INSTRUME": "simulated"}, limb)

        rows, columns = np.nonzero(disk.mu() > 0.01)
        anchors = Anchors.at(disk.to_sky(np.c_[columns, rows]), view, chase.LIMB_HEIGHT)
        longitude, latitude = anchors.on_globe(Viewpoint.earth(start))
        where = np.zeros((side, side, 2), "f4")
        where[rows, columns] = np.nan_to_num(np.c_[(longitude + 180) % 360, latitude + 90] * PER_DEGREE)
        layers = {
            name: cv2.remap(layer, where, None, cv2.INTER_NEAREST if name == "labels" else cv2.INTER_LINEAR)
            for name, layer in self._chart.items()
        }
        if self.eruption is not None and (since := hours - value_in(self.eruption, u.hour, "eruption")) >= 0:
            erupting = layers["labels"] == 1
            layers["velocity"][erupting] += ERUPTION_SPEED
            layers["depth"][erupting] *= since < ERUPTION_HOURS
        return SimulatedScan(disk, layers, seed=(self.seed, round(abs(hours) * 3600)))
