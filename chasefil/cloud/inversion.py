"""From spectra and their backgrounds to flagged cloud parameters, on arrays."""

from dataclasses import dataclass

import numpy as np

from chasefil._util.units import SPEED_OF_LIGHT
from chasefil.cloud import solver
from chasefil.cloud.background import zero_of
from chasefil.cloud.fit import PARAMETERS, CloudFlag
from chasefil.cloud.forward import FWHM_PER_SIGMA

#: Means and standard deviations for the cloud's centre, τ₀, S over the background's core, and w in angstrom. They
#: span what non-LTE filament models give, and matter only where a thin cloud leaves S and τ₀ undecided.
PRIOR_MEAN, PRIOR_SIGMA = np.array([0, 1, 0.65, 0.35]), np.array([np.inf, 4, 0.3, 0.2])
#: The drop in cost that four parameters must buy; noise alone passes it at about one pixel in a hundred.
LEAST_EVIDENCE = 12.0
#: A fit is poor when its misfit is over this many times the noise, and over this share of the intensity.
POOR_NOISE, POOR_SHARE = 2.0, 0.01


@dataclass(frozen=True)
class Inversion:
    """The fit's fixed parts. Wavelengths are in angstrom, ``offsets`` and the centre's bounds from ``rest``."""

    offsets: np.ndarray
    rest: float
    bounds: np.ndarray
    resolution: float
    #: Whether to fit as the paper does: the contrast, with no priors.
    plain: bool

    def fit(
        self, observed: np.ndarray, background: np.ndarray, modes: np.ndarray
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The fitted backgrounds, and each quantity's values. ``background`` may be one row for all."""
        zero = zero_of(self.offsets, background, whole_line=self.plain)
        # A background with no line, as in a test of the bare cloud, leaves the rest wavelength as the zero.
        zero = np.broadcast_to(np.nan_to_num(zero), len(observed))
        level = np.float32(np.nanmean(background))
        background = np.broadcast_to(background / level, observed.shape).astype("f4", order="C")
        parameters, errors, statistics = results = tuple(np.empty((3, len(observed), 4)))
        priors = np.array([PRIOR_MEAN, (not self.plain) / PRIOR_SIGMA**2])
        blur = np.float32((self.resolution / FWHM_PER_SIGMA) ** 2)
        scaled, shapes = observed / level, np.ascontiguousarray(modes / level)
        solver.fit_spectra(self.offsets, scaled, background, shapes, self.bounds, priors, blur, self.plain, results)

        center, width, residual = parameters[:, 0], parameters[:, 3], statistics[:, solver.RESIDUAL]
        pinned = (parameters <= self.bounds[0]) | (parameters >= self.bounds[1])
        missing = ((observed > 0) & (observed < np.inf)).mean(1) < 0.75
        clear, unsettled = ~(statistics[:, solver.EVIDENCE] >= LEAST_EVIDENCE), statistics[:, solver.CONVERGED] == 0
        findings = {
            CloudFlag.AT_BOUND: pinned.any(1),
            CloudFlag.NOT_CONVERGED: unsettled,
            CloudFlag.POOR_FIT: residual > np.maximum(POOR_NOISE * statistics[:, solver.NOISE], POOR_SHARE),
            CloudFlag.WINDOW_EDGE: (center - width < self.offsets[0]) | (center + width > self.offsets[-1]),
        }
        flags = sum(int(flag) * found for flag, found in findings.items())
        flags = np.select([missing, clear], [int(CloudFlag.MISSING_DATA), int(CloudFlag.NO_CLOUD)], flags)

        parameters[:, 0] -= zero
        failed = missing | clear | unsettled | pinned[:, 0]
        to_units = np.where(failed[:, None], np.nan, np.array([SPEED_OF_LIGHT / self.rest, 1, level, 1]))
        values = dict(zip(PARAMETERS, (parameters * to_units).T, strict=True))
        values |= {f"{name}_error": error for name, error in zip(PARAMETERS, (errors * to_units).T, strict=True)}
        residual = np.where(missing, np.nan, residual)
        return background * level, values | {"residual": residual, "zero_wavelength": self.rest + zero, "flags": flags}
