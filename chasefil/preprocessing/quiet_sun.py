"""The quiet Sun's brightness as a function of μ."""

from dataclasses import dataclass

import numpy as np
from astropy.stats import sigma_clip
from numpy.polynomial import polynomial

from chasefil.exceptions import InputError

RINGS = 50
TABLE_MU = np.linspace(0, 1, 2049)
LAW_LIMIT = np.sqrt(1 - 0.95**2)  # μ at 0.95 R, beyond which a quadratic is poor


@dataclass(frozen=True)
class QuietSun:
    """For each channel, the coefficients (a, b, c) of a + bμ + cμ², and the brightness at each of ``TABLE_MU``."""

    coefficients: np.ndarray
    table: np.ndarray

    @classmethod
    def from_rings(cls, mu: np.ndarray, samples: np.ndarray) -> "QuietSun":
        """The law through the medians of rings, giving way to the medians themselves near the limb.

        ``samples`` is (point, channel) and ``mu`` is (point,).
        """
        mu, samples = _on_disk(mu, samples)
        ring = np.minimum(mu * RINGS, RINGS - 1).astype("u1")
        members = np.split(np.argsort(ring, kind="stable"), np.cumsum(np.bincount(ring))[:-1])
        members = [points for points in members if len(points) >= min(8, max(map(len, members)))]
        ring_mu = np.array([mu[points].mean() for points in members], float)
        medians = np.array([np.median(samples[points], axis=0) for points in members], float)
        counts = np.array([len(points) for points in members])

        inner = ring_mu > (LAW_LIMIT if (ring_mu > LAW_LIMIT).sum() > 5 else 0)
        coefficients = _fit_law(ring_mu[inner], medians[inner], np.sqrt(counts[inner]))
        law = polynomial.polyval(TABLE_MU, coefficients.T)
        measured = np.array([np.interp(TABLE_MU, ring_mu, channel) for channel in medians.T])
        weight = np.clip((0.6 - TABLE_MU) / 0.2, 0, 1) * (ring_mu[0] < LAW_LIMIT)
        return cls._floored(coefficients, law + weight * (measured - law), medians.max(0))

    @classmethod
    def from_equator(cls, mu: np.ndarray, samples: np.ndarray) -> "QuietSun":
        """Zheng et al.'s fit, to points along the equator: the law alone, with 3σ clipping."""
        mu, samples = _on_disk(np.where(mu > LAW_LIMIT, mu, 0), samples)
        coefficients = np.array([_clipped_law(mu, values) for values in samples.T])
        return cls._floored(coefficients, polynomial.polyval(TABLE_MU, coefficients.T), np.median(samples, axis=0))

    @classmethod
    def _floored(cls, coefficients: np.ndarray, table: np.ndarray, level: np.ndarray) -> "QuietSun":
        # In the wings the outermost rings are already sky, and dividing by them would blow up all beyond the limb.
        return cls(coefficients, np.maximum(table, 0.15 * level[:, None]).astype("f4", order="F"))

    def at(self, mu: np.ndarray, channel: int = 0) -> np.ndarray:
        """The brightness at ``mu``; off the disk, that of the limb."""
        return self.table[channel].take(_place_of(mu))

    def spectra_at(self, mu: np.ndarray) -> np.ndarray:
        """The same in every channel, shaped (point, channel)."""
        return self.table.T[_place_of(mu)]


def _place_of(mu: np.ndarray) -> np.ndarray:
    return (mu * (len(TABLE_MU) - 1) + 0.5).astype("i2")


def _on_disk(mu: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lit = np.isfinite(samples).all(1) & (mu > 0) & (samples.max(1) > 0)
    if not (mu > 0).any():
        raise InputError("by its header, no part of this field lies on the solar disk")
    if lit.sum() < max(0.02 * (mu > 0).sum(), 4):  # a region scan may light little more
        raise InputError("there is no light on the solar disk in view, or its values are not positive intensities")
    return mu[lit], np.maximum(samples[lit], 1e-6 * np.median(samples[lit].max(1)))


def _clipped_law(mu: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Least squares on the relative deviation, without the points beyond 3σ."""
    from astropy.modeling import fitting, models  # it takes a third of a second to import

    def outliers(deviations: np.ndarray) -> np.ndarray:
        return np.ma.masked_array(deviations, sigma_clip(deviations / values, 3, maxiters=1).mask)

    fitter = fitting.FittingWithOutlierRemoval(fitting.LinearLSQFitter(), outliers, niter=5)
    return fitter(models.Polynomial1D(2), mu, values, weights=1 / values)[0].parameters


def _fit_law(mu: np.ndarray, medians: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Coefficients (channel, 3). A cut-out spans too little μ to tell curvature, or even slope, from its features."""
    degree = min(int(np.digitize(np.ptp(mu), [0.07, 0.35])), len(mu) - 1)
    coefficients = np.zeros((3, medians.shape[1]))
    coefficients[: degree + 1] = polynomial.polyfit(mu, medians, degree, w=weights / medians.mean(1))
    return coefficients.T


def quiet_sun_of(data: np.ndarray, mu: np.ndarray, side: int = 300) -> QuietSun:
    """The limb darkening of one image, from a sample of about ``side`` by ``side`` of its pixels."""
    step = max(min(data.shape) // side, 1)
    return QuietSun.from_rings(mu[::step, ::step].ravel(), data[::step, ::step].reshape(-1, 1))
