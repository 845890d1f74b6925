"""From spectra and their backgrounds to flagged cloud parameters, on arrays."""

from dataclasses import dataclass, replace

import numpy as np

from chasefil._util.units import SPEED_OF_LIGHT
from chasefil.cloud import solver
from chasefil.cloud.fit import PARAMETERS, CloudFlag
from chasefil.cloud.scatter import Scatter
from chasefil.cloud.search import Search, Solution
from chasefil.spectra.line_profile import line_moments
from chasefil.spectra.passband import Passband
from chasefil.spectra.quiet_line import continuum_of, line_centers, within_channels

#: Means and standard deviations for the cloud's centre, τ₀, S over the background's core, and w in angstrom. They
#: span what non-LTE filament models give, and matter only where a thin cloud leaves S and τ₀ undecided.
PRIOR_MEAN, PRIOR_SIGMA = np.array([0, 1, 0.65, 0.35]), np.array([np.inf, 4, 0.3, 0.2])
#: Two clouds that overlap leave much more undecided, so each is held closer to a typical one.
PAIR_SIGMA = np.array([np.inf, 1.5, 0.2, 0.1])
#: The drop in cost that a first cloud must buy, and a second. Noise passes each at about one pixel in a hundred.
LEAST_EVIDENCE, SECOND_EVIDENCE = 12.0, 7.0
#: What a first cloud must buy besides, for each e-fold of redundancy: real structure has longer tails than noise.
STRUCTURE_EVIDENCE = 4.5
#: Those tails lie in the wings. A core this many σ darker than its surroundings needs only this much evidence.
DARK_CORE, DARK_EVIDENCE = 2.0, 7.0
CORE_REACH = 0.3  # angstrom
#: Two clouds are told apart only if their centres are this many angstrom apart (15 km/s), and the lesser has this share
#: of the absorbing atoms.
LEAST_SEPARATION, LEAST_SHARE = 0.33, 0.1
#: Angstrom. Two clouds of the usual width that are 25 km/s apart look like one of at least this width.
BROAD = 0.42
#: Angstrom. A cloud this wide is flagged if two would do as well.
DOUBTFUL = 0.48
#: A fit is poor when its misfit is over this many times the surroundings', and over this share of the intensity.
POOR_SCATTER, POOR_SHARE = 2.0, 0.01
PAPER_REACH = 1.45  # angstrom: the 61 channels over which Zheng et al. take the moment
UNKNOWN = 1e3  # an error this large says only that the fit has not fixed a parameter
PILOT = 400  # spectra whose residuals give the noise, where there are no surroundings


@dataclass(frozen=True)
class Inversion:
    """The fit's fixed parts. Wavelengths are in angstrom, ``offsets`` and the centre's bounds from ``rest``."""

    offsets: np.ndarray
    rest: float
    bounds: np.ndarray
    passband: Passband
    components: int
    #: Whether to fit as the paper does: the contrast, with no priors.
    plain: bool

    def fit(
        self, observed: np.ndarray, background: np.ndarray, scatter: Scatter | None
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The fitted backgrounds, and each quantity's values. ``background`` may be one row for all.

        Where there are two clouds, the values are the faster one's, and those named ``other_`` the slower one's.
        """
        zero = np.broadcast_to(self._zero_of(background), len(observed))
        level, rows = float(np.nanmean(background)), np.arange(len(observed))
        search = self._search(observed / np.float32(level), background / np.float32(level))
        if scatter is None:
            residuals = search.one_cloud(rows[:: len(rows) // PILOT + 1]).residuals
            search = replace(search, scatter=Scatter.of_residuals(self.offsets, residuals))
        else:
            search = replace(search, scatter=scatter.over(level))

        found = search.one_cloud(rows)
        sound = ((observed > 0) & (observed < np.inf)).sum(1)
        missing = sound < max(0.75 * len(self.offsets), solver.CLOUD + 1)
        nothing = search.no_cloud(rows).cost
        clouds = np.full((2, len(rows), 2, solver.CLOUD), np.nan)  # parameters and errors of the faster and the slower
        clouds[:, :, 0] = found.parameters, found.errors
        # A second cloud buys less than the first.
        ambiguous = self._split(search, found, clouds, ~missing & (nothing - found.cost > SECOND_EVIDENCE))
        is_second_faster = abs(clouds[0, :, 1, 0] - zero) > abs(clouds[0, :, 0, 0] - zero)
        clouds[:, is_second_faster] = clouds[:, is_second_faster, ::-1]
        evidence = nothing - found.cost
        clear = ~self._is_cloud(search, evidence)
        # The cost of a faint cloud levels off at that of none, so its curvature understates the errors.
        clouds[1] *= np.sqrt(1 + solver.CLOUD / np.fmax(evidence, DARK_EVIDENCE))[:, None, None]

        parameters, residual = clouds[0], np.sqrt(found.statistics[:, solver.SQUARES] / np.maximum(sound, 1))
        center, width = parameters[..., 0], parameters[..., 3]
        pinned = (parameters <= self.bounds[0]) | (parameters >= self.bounds[1])
        unsettled = found.statistics[:, solver.CONVERGED] == 0
        strayed = np.square(found.background - search.background).mean(1) ** 0.5 + residual > POOR_SHARE
        findings = {
            CloudFlag.AT_BOUND: pinned.any((1, 2)),
            CloudFlag.NOT_CONVERGED: unsettled,
            CloudFlag.POOR_FIT: ambiguous | (strayed & ~unsettled & ~search.is_noise(found, POOR_SCATTER**2)),
            CloudFlag.WINDOW_EDGE: ((center - width < self.offsets[0]) | (center + width > self.offsets[-1])).any(1),
        }
        flags = sum(int(flag) * where for flag, where in findings.items())
        flags = np.select([missing, clear], [int(CloudFlag.MISSING_DATA), int(CloudFlag.NO_CLOUD)], flags)

        failed = missing | clear | unsettled | pinned[..., 0].any(1)
        center -= zero[:, None]
        clouds[1] = clouds[1].clip(max=UNKNOWN)
        clouds *= np.where(failed[:, None, None], np.nan, np.array([SPEED_OF_LIGHT / self.rest, 1, level, 1]))
        values = {
            f"{prefix}{name}{suffix}": clouds[kind, :, cloud, index]
            for kind, suffix in enumerate(("", "_error"))
            for cloud, prefix in enumerate(("", "other_"))
            for index, name in enumerate(PARAMETERS)
        }
        fitted = np.where(found.background > 0, found.background, search.background)
        return fitted * np.float32(level), values | {
            "absorption": np.where(failed, np.nan, self._absorption(search.observed, fitted)),
            "other_in_front": np.where(np.isnan(clouds[0, :, 1, 0]), np.nan, ~is_second_faster),
            "residual": np.where(missing, np.nan, residual),
            "zero_wavelength": self.rest + zero,
            "flags": flags,
        }

    def _zero_of(self, background: np.ndarray) -> np.ndarray:
        if self.plain:
            near = np.sort(np.argsort(abs(self.offsets))[: max((abs(self.offsets) < PAPER_REACH).sum(), 5)])
            zero = line_moments(self.offsets[near], background[:, near])[1]
        else:
            zero = line_centers(self.offsets, background, self.passband)
        # A background with no line, as in a test of the bare cloud, leaves the rest wavelength as the zero.
        return np.nan_to_num(zero)

    def _search(self, observed: np.ndarray, background: np.ndarray) -> Search:
        background = background.astype("f4", copy=False)
        detail = within_channels(self.offsets, background.mean(0, dtype=float), self.passband).astype("f4")
        limits = np.array([*self.bounds, PRIOR_MEAN, (not self.plain) / PRIOR_SIGMA**2])
        unknown = Scatter(np.empty((0, len(self.offsets)), "f4"))
        observed = np.where(observed < np.inf, observed, np.float32("nan"))
        spectra = solver.Spectra.of(self.offsets, observed, background, detail, self.plain)
        background, passband = np.broadcast_to(background, observed.shape), np.array(self.passband, "f4")
        return Search(self.offsets, observed, background, spectra, unknown, passband, limits, self.plain)

    def _is_cloud(self, search: Search, evidence: np.ndarray) -> np.ndarray:
        scatter, core = search.scatter, abs(self.offsets) <= max(CORE_REACH, abs(self.offsets).min())
        is_plain = evidence >= LEAST_EVIDENCE + STRUCTURE_EVIDENCE * np.log(scatter.redundancy)
        if not len(scatter.modes):
            return is_plain
        variance = np.square(scatter.modes[:, core].mean(1)).sum() + scatter.variance * scatter.redundancy / core.sum()
        darkening = (search.background[:, core] - search.observed[:, core]).mean(1)
        return is_plain | ((darkening > DARK_CORE * np.sqrt(variance)) & (evidence >= DARK_EVIDENCE))

    def _split(self, search: Search, found: Solution, clouds: np.ndarray, cloudy: np.ndarray) -> np.ndarray:
        """Put two clouds into ``found`` and ``clouds`` where they are needed, and give where the number is in doubt."""
        ambiguous = np.zeros(len(cloudy), bool)
        if len(self.offsets) <= 2 * solver.CLOUD or (self.plain and self.components == 1):
            return ambiguous
        rows = np.flatnonzero(cloudy & ((found.parameters[:, 3] > BROAD) | ~search.is_noise(found)))
        one = found.at(rows)
        limits = np.array([*search.limits[:3], (not self.plain) / PAIR_SIGMA**2])
        two = replace(search, limits=limits).two_clouds(rows, one)
        pair = np.array([two.parameters, two.errors]).reshape(2, len(rows), 2, solver.CLOUD)
        centers, atoms = pair[0, ..., 0], pair[0, ..., 1] * pair[0, ..., 3]
        distinct = (np.ptp(centers, axis=1) > LEAST_SEPARATION) & (atoms.min(1) > LEAST_SHARE * atoms.sum(1))
        evidence = np.where(distinct & (two.statistics[:, solver.CONVERGED] > 0), one.cost - two.cost, -np.inf)
        split = evidence >= SECOND_EVIDENCE + np.log(search.scatter.redundancy)
        split &= np.ptp(centers, axis=1) > 2 * np.hypot(*pair[1, ..., 0].T)
        ambiguous[rows] = np.where(split, self.components == 1, (evidence > -1) & (one.parameters[:, 3] > DOUBTFUL))

        clouds[:, rows[split]] = pair[:, split]
        for own, theirs in zip(found[2:], two[2:], strict=True):
            own[rows[split]] = theirs[split]
        return ambiguous

    def _absorption(self, observed: np.ndarray, background: np.ndarray) -> np.ndarray:
        """The equivalent width that the clouds add to the line, in angstrom."""
        darkening = np.where(observed > 0, background - observed, 0)
        return darkening @ np.gradient(self.offsets) / continuum_of(self.offsets, background)
