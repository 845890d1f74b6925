"""Spectra for a made-up scene, and the CHASE level-1 file that would hold them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import astropy.units as u
import numpy as np
from astropy.io import fits
from sunpy.map import GenericMap

from chasefil._util.files import PathLike, whole_file
from chasefil._util.units import H_ALPHA, KM_PER_S, SPEED_OF_LIGHT
from chasefil.cloud.forward import cloud_spectrum
from chasefil.cube import LIMB_CHECK, HalphaCube, air_wavelengths, cube_wcs
from chasefil.geometry.disk import Disk
from chasefil.readers.instruments import chase

FIRST_OFFSET, STEP, CHANNELS = -2.23, 0.097, 47  # angstrom
CONTINUUM, NOISE = 1150.0, 3.0  # counts
SOURCE, WIDTH = 0.6, 0.35  # of the quiet core, and in angstrom
THINNEST = 0.4  # the optical depth from which a pixel counts as filament
EQUATORIAL_SPEED = 2.0  # km/s


def quiet_profile(offsets: np.ndarray) -> np.ndarray:
    """A likeness of the disk-centre H-alpha profile, in counts, at angstrom from its core."""
    squared = np.square(offsets)
    return CONTINUUM * (1 - 0.46 * np.exp(squared * -3.8) - 0.3 / (1 + squared * 0.4))


@dataclass(frozen=True, eq=False, repr=False)
class SimulatedScan:
    """One view of a `SimulatedSun`, with its truth."""

    disk: Disk
    layers: dict[str, np.ndarray]
    seed: tuple[int, int]

    def __repr__(self) -> str:
        return f"<SimulatedScan of shape {self.disk.shape} at {self.disk.viewpoint.isot}>"

    @property
    def labels(self) -> np.ndarray:
        """Each filament pixel's true identity, from 1."""
        return self.layers["labels"] * (self.layers["depth"] > THINNEST)

    @property
    def sunspots(self) -> np.ndarray:
        """Where the sunspots are."""
        return (self.layers["wing"] < 0.8) & (self.disk.mu() > 0.02)

    @property
    def velocity(self) -> u.Quantity:
        """The true velocity from the chromosphere beneath; NaN outside filaments."""
        return np.where(self.labels, self.layers["velocity"], np.nan) * KM_PER_S

    @property
    def optical_depth(self) -> np.ndarray:
        """The true optical depth; NaN outside filaments."""
        return np.where(self.labels, self.layers["depth"], np.nan)

    def _planes(self, offsets: np.ndarray) -> np.ndarray:
        mu, layers = self.disk.mu(), self.layers
        rows, columns = np.ogrid[: mu.shape[0], : mu.shape[1]]
        west = self.disk.matrix[0, 0] * (columns - self.disk.center[0]) + self.disk.matrix[0, 1] * (
            rows - self.disk.center[1]
        )
        rotation = (EQUATORIAL_SPEED * west / self.disk.limb).astype("f4")
        shift = rotation * np.float32(H_ALPHA / SPEED_OF_LIGHT)
        edge = np.minimum(mu * 12, 1)
        wing = 0.02 + edge * layers["wing"] * (0.4 + 0.8 * mu - 0.22 * mu**2)
        core = 0.03 + edge * layers["wing"] * layers["core"] * (0.62 + 0.35 * mu)
        planes = np.empty((len(offsets), *mu.shape), "f4")
        for plane, offset in zip(planes, offsets.tolist(), strict=True):
            plane[:] = quiet_profile(offset - shift) * (wing + (core - wing) * np.exp(np.square(offset - shift) * -3))

        cloudy = layers["depth"] > 0.01
        source = SOURCE * quiet_profile(np.zeros(1)) * (0.65 + 0.35 * mu[cloudy])
        velocity, depth = (layers["velocity"] + rotation)[cloudy] * KM_PER_S, layers["depth"][cloudy]
        resolution = chase.SPECTRAL_RESOLUTION * (len(offsets) > 1) * u.AA
        planes[:, cloudy] = cloud_spectrum(
            (H_ALPHA + offsets) * u.AA,
            planes[:, cloudy].T,
            velocity,
            depth,
            source,
            WIDTH * u.AA,
            resolution=resolution,
        ).T
        random = np.random.default_rng(self.seed)
        for plane in planes:
            plane += NOISE * random.standard_normal(mu.shape, "f4")
        return planes

    def image(self) -> GenericMap:
        """The line-centre image.

        Returns
        -------
        sunpy.map.GenericMap
        """
        return self.disk.to_map(self._planes(np.zeros(1))[0], u.ct)

    @cached_property
    def counts(self) -> np.ndarray:
        """The spectra (wavelength, y, x) as the detector gives them."""
        planes = self._planes(FIRST_OFFSET + STEP * np.arange(CHANNELS))
        return np.rint(planes.clip(0, out=planes), out=planes).astype("i2")

    def cube(self) -> HalphaCube:
        """The spectra as a cube in memory.

        Returns
        -------
        ~chasefil.HalphaCube
        """
        meta = {
            **self.disk.cards,
            LIMB_CHECK: self.disk.limb_check,
            "spectral_resolution": chase.SPECTRAL_RESOLUTION * u.AA,
        }
        return HalphaCube(
            self.counts, cube_wcs(self.disk, air_wavelengths(H_ALPHA + FIRST_OFFSET, STEP)), unit=u.ct, meta=meta
        )

    def write(self, folder: PathLike) -> Path:
        """Write the scan into a folder, laid out and named as a CHASE level-1 file, and give its path.

        Parameters
        ----------
        folder : path-like
            It is made if need be.

        Returns
        -------
        pathlib.Path
        """
        disk, time = self.disk, self.disk.viewpoint.time
        header = fits.Header()
        header.update(TELESCOP="CHASE-HIS", SPECLINE="HA", BIN=round(disk.scale / chase.PLATE_SCALE))
        header.update(
            DATE_OBS=time.isot[:19], END_TIME=(time + chase.SCAN_SECONDS * u.s).isot[:19], PRODATE="2024-01-01"
        )
        header.update(CRPIX1=disk.center[0] + 1, CRPIX2=disk.center[1] + 1, CRPIX3=0)
        header.update(CRVAL3=H_ALPHA + FIRST_OFFSET, CDELT3=STEP, FRM_NUM=f"1~{disk.shape[0]}")
        header["INST_ROT"] = np.degrees(np.arctan2(disk.matrix[0, 1], disk.matrix[0, 0]))
        header["COMMENT"] = "Simulated by chasefil. This is not an observation."
        seconds = np.linspace(0, chase.SCAN_SECONDS, disk.shape[0]).round().astype("i2")
        clock = fits.PrimaryHDU(np.repeat(seconds[:, None], disk.shape[1], axis=1))
        path = Path(folder) / f"RSM{time.strftime('%Y%m%dT%H%M%S')}_0000_HA.fits"
        with whole_file(path) as partial:
            fits.HDUList([clock, fits.CompImageHDU(self.counts, header, compression_type="RICE_1")]).writeto(partial)
        return path
