"""The cloud model, on the real FISS raster that comes with the fisspy package.

No truth is known for its fibrils, so known clouds are laid over its real spectra, and fits with different backgrounds
are compared.
"""

from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path

import astropy.units as u
import numpy as np
import sunpy.map
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.wcs import WCS
from scipy import ndimage, optimize

import chasefil
from validation.setting import Setting

REST, LIGHT = 6562.817, 299792.458
PIXEL = 0.16  # arcsec


def read_fiss(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The spectra (channel, y, x), and each channel's distance from line centre in angstrom."""
    c, p = (fits.getdata(folder / f"FISS_20140603_170841_A1_{part}.fts").astype(float) for part in "cp")
    return ((c[..., :20] @ p) * 10 ** c[..., 20:]).T, (np.arange(p.shape[1]) - 259.8487) * 0.01918179


def cube_of(spectra: np.ndarray, offsets: np.ndarray, scale: float = PIXEL) -> chasefil.HalphaCube:
    """At disk centre, with pixels of ``scale`` arcsec."""
    middle = SkyCoord(0 * u.arcsec, 0 * u.arcsec, obstime="2014-06-03T17:08", observer="earth", frame="helioprojective")
    header = dict(sunpy.map.make_fitswcs_header(spectra[0], middle, scale=[scale, scale] * u.arcsec / u.pix))
    header = fits.Header(dict(sunpy.map.Map(spectra[0], header).wcs.to_header()))
    header.update(WCSAXES=3, CTYPE3="AWAV", CUNIT3="Angstrom", CRPIX3=1, CRVAL3=REST + offsets[0])
    header.update(CDELT3=offsets[1] - offsets[0])
    return chasefil.HalphaCube(spectra.astype("f4"), WCS(header, fix=False))


def binned(spectra: np.ndarray, offsets: np.ndarray, width: int, start: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Means of ``width`` channels, from the channel ``start``."""
    count = (len(offsets) - start) // width
    kept = slice(start, start + count * width)
    return spectra[kept].reshape(count, width, *spectra.shape[1:]).mean(1), offsets[kept].reshape(-1, width).mean(1)


def behind(light: np.ndarray, offsets: np.ndarray, center: np.ndarray, *cloud: np.ndarray) -> np.ndarray:
    """Spectra (channel, pixel) seen through a cloud."""
    depth, source, width = cloud
    return source + (light - source) * np.exp(-depth * np.exp(-(((offsets[:, None] - center) / width) ** 2)))


def kinds(spectra: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fibrils, and the quiet field."""
    core, continuum = (spectra[where].mean(0) for where in (abs(offsets) < 0.05, abs(offsets) > 4))
    core, continuum = core / np.median(core), continuum / np.median(continuum)
    return (core < 0.88) & (continuum > 0.9), (abs(core - 1) < 0.1) & (continuum > 0.95)


def bars(quiet: np.ndarray, count: int) -> list[np.ndarray]:
    """Masks of quiet pixels, each within a bar at a random place."""
    random, masks = np.random.default_rng(0), []
    while len(masks) < count:
        size = (12, 70) if len(masks) % 2 else (70, 12)
        y, x = (random.integers(0, whole - part) for whole, part in zip(quiet.shape, size, strict=True))
        mask = np.zeros_like(quiet)
        mask[y : y + size[0], x : x + size[1]] = True
        if (mask & quiet).sum() > 0.8 * mask.sum():
            masks.append(mask)
    return masks


def known_clouds(spectra: np.ndarray, offsets: np.ndarray, width: int, scale: float, background: str) -> str:
    """How the errors hold for known clouds over real spectra, and how often bare ones are given a cloud."""
    quiet, random, sigmas, bare, flagged = kinds(spectra, offsets)[1], np.random.default_rng(1), [], [], []
    darkest = spectra[:, quiet].mean(1).min()
    for mask in bars(quiet, 12):
        options = {"background": quiet & ~mask} if background == "region" else {}
        fit = chasefil.CloudModel().fit(cube_of(*binned(spectra, offsets, width), scale), mask, **options)
        bare.append(np.isfinite(fit.velocity.data[mask & quiet]))
        limits = ((-15, 15), (0.4, 2.5), (0.4 * darkest, 0.8 * darkest), (0.25, 0.45))
        velocity, *rest = (random.uniform(*limit, mask.sum()) for limit in limits)
        cloudy = spectra.copy()
        center = fit.zero_wavelength.data[mask] - REST + velocity * REST / LIGHT
        cloudy[:, mask] = behind(spectra[:, mask], offsets, center, *rest)
        fit = chasefil.CloudModel().fit(cube_of(*binned(cloudy, offsets, width), scale), mask, **options)
        flagged.append(fit.flags.data[mask] > 0)
        sigmas.append(abs((fit.velocity.data[mask] - velocity) / fit.velocity_error.data[mask])[~flagged[-1]])
    sigma = np.concatenate(sigmas)
    return (
        f"{np.mean(sigma < 1):.0%} within 1 sigma, {np.mean(sigma > 4):.1%} beyond 4, "
        f"{np.concatenate(flagged).mean():.0%} flagged; {np.concatenate(bare).mean():.1%} of bare pixels get a cloud"
    )


def fibrils(spectra: np.ndarray, offsets: np.ndarray, scale: float) -> str:
    """How far the real fibrils' velocities depend on the background."""
    (mask, quiet), cube = kinds(spectra, offsets), cube_of(spectra, offsets, scale)
    y, x = np.unravel_index(ndimage.uniform_filter(quiet * 1.0, 30, mode="constant").argmax(), quiet.shape)
    choices = {"ring": None, "region": quiet, "box": np.s_[y - 15 : y + 15, x - 15 : x + 15]}
    found = {name: chasefil.CloudModel().fit(cube, mask, background=one) for name, one in choices.items()}
    parts = [f"{name} flags {np.mean(fit.flags.data[mask] > 0):.0%}" for name, fit in found.items()]
    for (first, one), (second, other) in combinations(found.items(), 2):
        both = mask & (one.flags.data == 0) & (other.flags.data == 0)
        joint = np.hypot(one.velocity_error.data, other.velocity_error.data)
        parts.append(
            f"{first}/{second} agree {np.mean((abs(one.velocity.data - other.velocity.data) < 2 * joint)[both]):.0%}"
        )
    return ", ".join(parts)


def coarse_channels(spectra: np.ndarray, offsets: np.ndarray, width: int, count: int) -> str:
    """The worst shift of the median velocity from the fine channels' value, wherever the channels fall."""
    (dark, quiet), random = kinds(spectra, offsets), np.random.default_rng(3)
    mask, mean = np.any(bars(quiet, 8), axis=0), spectra[:, quiet].mean(1)
    limits = ((-0.33, 0.33), (0.8, 2.5), (0.4 * mean.min(), 0.7 * mean.min()), (0.25, 0.45))
    clouds = [random.uniform(*limit, mask.sum()) for limit in limits]
    scenes = {
        "the mean spectrum": mean[:, None, None] * random.normal(1, 0.01, mask.shape),
        "real spectra": spectra.copy(),
    }
    for scene in scenes.values():
        scene[:, mask] = behind(scene[:, mask], offsets, *clouds)
    parts = []
    for name, scene, where in [*((f"clouds over {n}", s, mask) for n, s in scenes.items()), ("fibrils", spectra, dark)]:
        fine, shifts = chasefil.CloudModel().fit(cube_of(scene, offsets), where).velocity.data, []
        for start in range(0, width, 4):
            coarse, centers = binned(scene, offsets, width, start)
            near = np.sort(np.argsort(abs(centers))[:count])
            fit = chasefil.CloudModel().fit(cube_of(coarse[near], centers[near]), where)
            shifts.append(np.nanmedian(fit.velocity.data - fine))
        parts.append(f"{name} {np.max(np.abs(shifts)):.2f} km/s")
    return ", ".join(parts)


def pairs_of_clouds(spectra: np.ndarray, offsets: np.ndarray, real: bool) -> str:
    """With noise like CHASE's, over the real spectra or over their mean."""
    quiet, random = kinds(spectra, offsets)[1], np.random.default_rng(2)
    mean = spectra[:, quiet].mean(1)
    spectra = spectra if real else np.broadcast_to(mean[:, None, None], spectra.shape)
    mask, model, parts = np.any(bars(quiet, 6), axis=0), chasefil.CloudModel(components=2), []
    for apart in (0, 25, 30, 50):
        cloudy, middle = spectra.copy(), random.uniform(-10, 10, mask.sum())
        truth = [middle - apart / 2, middle + apart / 2][: 1 + (apart > 0)]
        for velocity in truth:
            rest = (
                random.uniform(*limit, mask.sum())
                for limit in ((0.6, 1.6), mean.min() * np.array([0.4, 0.8]), (0.25, 0.4))
            )
            cloudy[:, mask] = behind(cloudy[:, mask], offsets, offsets[mean.argmin()] + velocity * REST / LIGHT, *rest)
        cloudy, centers = binned(cloudy[abs(offsets) < 2.8], offsets[abs(offsets) < 2.8], 3)
        cube = cube_of(cloudy + random.normal(0, 0.003 * mean.max(), cloudy.shape), centers, 1.04)
        fit = model.fit(cube, mask)
        found = [one.velocity.data[mask] for one in fit.components]
        part = f"{apart} km/s apart: {np.isfinite(found).all(0).mean():.1%} split"
        if apart:
            errors = (
                np.median(np.nan_to_num(abs(own - true), nan=np.inf)) for own, true in zip(found, truth, strict=True)
            )
            flagged = np.mean(chasefil.CloudModel().fit(cube, mask).flags.data[mask] > 0)
            part += ", errors {:.2f} and {:.2f} km/s".format(*errors) + f", default flags {flagged:.0%}"
        parts.append(part)
    return "\n  ".join(parts)


def clouds(setting: Setting) -> Iterator[str]:
    """With the raster's own pixels, and with CHASE's."""
    spectra, offsets = read_fiss(setting.data / "spectra")
    for scale in (PIXEL, 1.04):
        for width, background in product((1, 3), ("ring", "region")):
            figures = known_clouds(spectra, offsets, width, scale, background)
            yield f"{scale}″ pixels, {width * 0.0192:.3f} Å channels, {background}: {figures}"
        yield f"Fibrils at {scale}″: {fibrils(spectra, offsets, scale)}"


def channels(setting: Setting) -> Iterator[str]:
    """As filter instruments have them."""
    spectra, offsets = read_fiss(setting.data / "spectra")
    for width, count in ((13, 99), (21, 99), (26, 99), (13, 7), (21, 7), (21, 5), (26, 5)):
        yield f"Up to {count} channels of {width * 0.0192:.2f} Å: {coarse_channels(spectra, offsets, width, count)}"


def two_clouds(setting: Setting) -> Iterator[str]:
    """Over the mean spectrum, and over the real ones."""
    for real in (False, True):
        figures = pairs_of_clouds(*read_fiss(setting.data / "spectra"), real)
        yield f"Over {'real spectra' if real else 'the mean spectrum'}:\n  {figures}"


def minima(setting: Setting) -> Iterator[str]:
    """The paper's preset beside scipy's solver, on real fibrils; and the default on computed non-LTE spectra."""
    spectra, offsets = read_fiss(setting.data / "spectra")
    (mask, quiet), near = kinds(spectra, offsets), abs(offsets) < 2.2
    spectra, offsets = spectra[near], offsets[near]
    mask &= np.random.default_rng(0).random(mask.shape) < 750 / mask.sum()
    light = spectra[:, quiet].mean(1)[:, None]
    fit = chasefil.CloudModel(preset="paper").fit(cube_of(spectra, offsets), mask, background=light[:, 0])

    def misfit(cloud: np.ndarray, seen: np.ndarray) -> np.ndarray:
        return (behind(light, offsets, *cloud)[:, 0] - seen) / light[:, 0]

    start, bounds = [0, 1, 0.8 * light.min(), 0.5], ([-2.18, 0, 0, 0.01], [2.18, 10, np.inf, 3])
    costs = [
        optimize.least_squares(misfit, start, bounds=bounds, x_scale="jac", args=[one]).cost
        for one in spectra[:, mask].T
    ]
    as_good = 0.5 * len(offsets) * fit.residual.data[mask] ** 2 <= 1.001 * np.array(costs)
    yield f"scipy's minimum, to 0.1 %, or a better one at {as_good.sum()} of {len(costs)} pixels"

    models = np.load(setting.files("spectra/promweaver_filaments.npz")[0])
    cube, thin = cube_of(models["intensity"].T[:, None], models["dlambda_A"]), models["tau0"] <= 2
    fit = chasefil.CloudModel().fit(cube, np.ones(cube.shape[1:]), background=models["background"])
    velocity = abs(fit.velocity.data[0] - models["v_kms_redshift_positive"])[thin].max()
    depth = abs(fit.optical_depth.data[0] / models["tau0"] - 1)[thin].max()
    yield f"{thin.sum()} non-LTE spectra: velocity within {velocity:.2f} km/s, and optical depth within {depth:.0%}"
