"""Write a full-size stand-in for a CHASE level-1 scan, and its truth, from a real labelled image.

Real: the line-centre structure, the filament outlines, the quiet profile, the header, the file layout.
Made up: every pixel's spectrum (one cloud over a scaled quiet profile), the velocities, three sunspots.
"""

import argparse
from pathlib import Path

import astropy.units as u
import numpy as np
import scene as scenes
from astropy.io import fits
from scipy import ndimage
from scipy.interpolate import CubicSpline
from sunpy.coordinates import sun

SHAPE = (2313, 2304)
REST = 6562.82  # Angstrom
ANGSTROM_PER_KMS = REST / 299792.458
PROFILE_CORE = 70.56  # channel of the line core in chase_quiet_sun.csv
NOISE = 4.0  # counts


def main() -> None:
    """Write the files."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, help="a file of data/chase/images")
    parser.add_argument("out", type=Path, help="folder for NAME.fits and truth/NAME.npz")
    parser.add_argument("--layout", choices=["new", "old"], default="new", help="old: turned, CRPIX swapped")
    parser.add_argument("--pointing-error", type=float, default=0, help="pixels added to CRPIX1 and CRPIX2")
    parser.add_argument("--erupt", type=float, default=0, help="km/s added to the largest filament, e.g. -35")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    rng = np.random.default_rng(args.seed)
    data, scene = args.image.resolve().parents[2], scenes.load(args.image)
    center = (1191 + rng.uniform(-8, 8), 1152 + rng.uniform(-8, 8))
    roll = rng.uniform(20, 340) if args.layout == "old" else 0.0
    header = make_header(data, scene, center, roll, args.layout, args.pointing_error, rng)
    truth = make_truth(scene, center, roll, args.erupt, rng)
    cube = make_cube(data, scene, truth, header, rng)

    seconds = np.broadcast_to((np.arange(SHAPE[0]) * 46 // SHAPE[0]).astype("i2")[:, None], SHAPE)
    primary = fits.PrimaryHDU(seconds.copy() if args.layout == "new" else None)
    (args.out / "truth").mkdir(parents=True, exist_ok=True)
    path = args.out / f"{args.image.stem}.fits"
    fits.HDUList([primary, fits.CompImageHDU(cube, header, compression_type="RICE_1")]).writeto(path, overwrite=True)
    kept = ("labels", "sunspots", "velocity", "optical_depth", "source", "doppler_width", "x", "y")
    np.savez(args.out / "truth" / f"{args.image.stem}.npz", **{key: truth[key] for key in kept})
    print(path)


def make_header(
    data: Path,
    scene: scenes.Scene,
    center: tuple[float, float],
    roll: float,
    layout: str,
    pointing_error: float,
    rng: np.random.Generator,
) -> fits.Header:
    """A real header, with this scan's time and pointing."""
    header = fits.Header.fromtextfile(data / "headers" / "RSM20250610T010407_0000_HA.header")
    radius = sun.angular_radius(scene.time).to_value(u.arcsec) / scenes.ARCSEC_PER_PIXEL
    header["DATE_OBS"] = header["STR_TIME"] = scene.time.isot[:19]
    header["END_TIME"] = (scene.time + 46 * u.s).isot[:19]
    header["CRPIX1"], header["CRPIX2"] = (c + 1 + pointing_error for c in center)
    header["CRVAL3"] += rng.uniform(-0.06, 0.06)
    header["B0"] = sun.B0(scene.time).deg
    header["RSUN_REF"], header["R_SUN"] = radius, float(round(scene.radius + rng.uniform(-5, 0)))
    header["RSUN_OBS"] = header["R_SUN"] * scenes.ARCSEC_PER_PIXEL
    if layout == "old":
        header["CRPIX1"], header["CRPIX2"] = header["CRPIX2"], header["CRPIX1"]
        header["INST_ROT"], header["PRODATE"] = roll, "2023-04-01T12:00:00"
        del header["RSUN_REF"]
    return header


def make_truth(
    scene: scenes.Scene, center: tuple[float, float], roll: float, erupt: float, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Place the scene on the detector, solar north ``roll`` degrees anticlockwise from +y."""
    row, column = np.indices(SHAPE, "f4")
    dx, dy = column - np.float32(center[0]), row - np.float32(center[1])
    cos, sin = np.float32([np.cos(np.radians(roll)), np.sin(np.radians(roll))])
    west, north = dx * cos + dy * sin, dy * cos - dx * sin
    where = np.array([north + scene.center[1], west + scene.center[0]])
    image, background = (ndimage.map_coordinates(a, where, order=1) for a in (scene.image, scene.background))
    labels = ndimage.map_coordinates(scene.labels, where, order=0)
    inside = labels > 0

    source = 0.6 * np.minimum(background, image / 0.68)
    depth = -np.log(np.clip((image - source) / np.maximum(background - source, 1e-3), np.exp(-3), np.exp(-0.2)))
    velocity = 3 * scenes.random_field(rng, SHAPE, 25)
    velocity[labels == np.bincount(labels[inside]).argmax()] += erupt
    width = np.clip(0.35 + 0.04 * scenes.random_field(rng, SHAPE, 40), 0.22, 0.5)

    spots = np.zeros(SHAPE, "f4")
    clear = ndimage.distance_transform_edt(~inside[::8, ::8]) > 10
    sites = 8 * np.argwhere(clear & (np.hypot(west, north)[::8, ::8] < 0.7 * scene.radius))
    for r, c in rng.choice(sites, 3, replace=False):
        spots += 0.55 * np.exp(-((np.hypot(row - r, column - c) / rng.uniform(8, 16)) ** 4))

    counts = 277 / scene.quiet[1024, 1024]  # the real quiet line core at disk centre
    only = lambda values: np.where(inside, values, np.nan).astype("f4")  # noqa: E731
    return {
        "labels": labels,
        "sunspots": spots > 0.2,
        "velocity": only(velocity),  # km/s from the rotating chromosphere beneath; positive is redshift
        "optical_depth": only(depth),
        "source": only(source * counts),
        "doppler_width": only(width),  # Angstrom
        "x": west * np.float32(scenes.ARCSEC_PER_PIXEL),  # helioprojective, arcsec
        "y": north * np.float32(scenes.ARCSEC_PER_PIXEL),
        "core": np.where(inside, background, image) * counts,
        "spots": spots,
    }


def make_cube(
    data: Path, scene: scenes.Scene, truth: dict[str, np.ndarray], header: fits.Header, rng: np.random.Generator
) -> np.ndarray:
    """The counts, with noise."""
    counts = np.loadtxt(data / "spectra" / "chase_quiet_sun.csv", delimiter=",", skiprows=1)[:, 1]
    profile = CubicSpline((np.arange(118) - PROFILE_CORE) * header["CDELT3"], counts, bc_type="clamped")
    limb = np.float32(scene.radius * scenes.ARCSEC_PER_PIXEL)
    distance = np.hypot(truth["x"], truth["y"]) / limb
    mu = np.sqrt(np.clip(1 - distance**2, 0, 1))
    core = truth["core"] / np.float32(profile(0)) * (1 - truth["spots"])
    wing = np.where(distance < 1, 0.42 + 0.82 * mu - 0.24 * mu**2, 0.2 * core) * (1 - truth["spots"])
    wing *= 1 + 0.01 * scenes.random_field(rng, SHAPE, 2)
    rotation = 2 * truth["x"] / limb * np.float32(ANGSTROM_PER_KMS)
    shift = rotation + np.float32(0.3 * ANGSTROM_PER_KMS) * scenes.random_field(rng, SHAPE, 5)

    inside = truth["labels"] > 0
    cloud_center = rotation[inside] + truth["velocity"][inside] * ANGSTROM_PER_KMS
    depth, source, width = (truth[key][inside] for key in ("optical_depth", "source", "doppler_width"))
    cube = np.empty((118, *SHAPE), "i2")
    for k in range(118):
        offset = header["CRVAL3"] + k * header["CDELT3"] - REST
        level, slope, bend = (float(profile(offset, order)) for order in range(3))
        weight = np.exp(-(((np.float32(offset) - shift) / 0.6) ** 2))
        plane = (level - shift * (slope - shift * bend / 2)) * (wing + (core - wing) * weight)
        transmitted = np.exp(-depth * np.exp(-(((offset - cloud_center) / width) ** 2)))
        plane[inside] = plane[inside] * transmitted + source * (1 - transmitted)
        cube[k] = np.maximum(np.rint(plane + NOISE * rng.standard_normal(SHAPE, "f4")), 0)
    return cube


if __name__ == "__main__":
    main()
