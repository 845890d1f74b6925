"""Write a stand-in day of line-centre FITS images, and the true identities, from a real labelled image.

The real scene turns with the Sun, drifts, fades in patches and jumps on the detector. The largest
filament near disk centre vanishes, with its group, two thirds of the way through; the next forms at one third.
"""

import argparse
from pathlib import Path

import astropy.units as u
import numpy as np
import scene as scenes
from astropy.coordinates import SkyCoord
from astropy.io import fits
from astropy.time import Time
from scipy import ndimage
from sunpy.coordinates import sun
from sunpy.map.header_helper import make_fitswcs_header

GROUP_GAP = 50  # pixels: the paper counts pieces this close as one filament


def main() -> None:
    """Write the files."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path, help="a file of data/chase/images")
    parser.add_argument("out", type=Path, help="folder for frame_NN.fits and truth/frame_NN.npz")
    parser.add_argument("--frames", type=int, default=15)
    parser.add_argument("--minutes", type=float, default=95, help="between frames; 95 is one CHASE orbit")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    rng = np.random.default_rng(args.seed)
    scene = scenes.load(args.image)
    shape = scene.image.shape
    reach = ndimage.distance_transform_edt(scene.labels == 0, return_indices=True)
    nearest = scene.labels[tuple(reach[1])]
    group_image = ndimage.label(reach[0] <= GROUP_GAP / 2)[0]
    groups = np.r_[0, ndimage.maximum(group_image, scene.labels, np.arange(1, scene.labels.max() + 1))].astype(int)
    central = np.hypot(*(np.indices(shape) - 1024)) < 0.7 * scene.radius
    by_size = np.argsort(-np.bincount(scene.labels[central])[1:]) + 1
    erupting, forming = by_size[0], by_size[groups[by_size] != groups[by_size[0]]][0]
    absorption = 1 - scene.image / np.maximum(scene.background, 1)
    doomed = np.isin(nearest, stretched(scene, (args.frames - 1) * args.minutes * u.min))

    (args.out / "truth").mkdir(parents=True, exist_ok=True)
    drift, fade = np.zeros((2, *shape), "f4"), np.zeros(shape, "f4")
    for index in range(args.frames):
        strength = np.clip(1 + 0.4 * fade, 0, 1.3) * ~doomed
        strength[groups[nearest] == groups[erupting]] *= index < 2 * args.frames // 3
        strength[groups[nearest] == groups[forming]] *= index >= args.frames // 3
        elapsed = index * args.minutes * u.min
        center = np.add(scene.center, rng.normal(0, 4, 2))
        frame, labels = render(scene, absorption * strength, scene.labels * (strength > 0.5), elapsed, center, drift)
        frame += rng.normal(0, 0.01 * scene.quiet[1024, 1024], shape)
        write(args.out / f"frame_{index:02d}.fits", frame, scene.time + elapsed, center)
        np.savez_compressed(
            args.out / "truth" / f"frame_{index:02d}.npz",
            labels=labels,
            groups=groups,
            erupting=erupting,
            forming=forming,
        )
        step = np.sqrt(args.minutes / 95)
        drift += 2 * step * np.array([scenes.random_field(rng, shape, 150) for _ in range(2)])
        memory = 0.75 ** (step**2)
        fade = memory * fade + np.sqrt(1 - memory**2) * scenes.random_field(rng, shape, 50)
    print(args.out)


def stretched(scene: scenes.Scene, duration: u.Quantity) -> np.ndarray:
    """The pieces so near the east limb that `render` would fade them as they turn in. They are left out."""
    row, column = np.nonzero(scene.labels)
    x, y = (column - scene.center[0]) / scene.radius, (row - scene.center[1]) / scene.radius
    z = np.sqrt(np.clip(1 - x**2 - y**2, 0, 1))
    turn = np.clip(-np.arctan2(x, z), 0, np.radians(13.46 * duration.to_value(u.day)))
    return np.unique(scene.labels[row, column][z < 0.625 * (z * np.cos(turn) - x * np.sin(turn))])


def render(
    scene: scenes.Scene,
    absorption: np.ndarray,
    labels: np.ndarray,
    elapsed: u.Quantity,
    center: np.ndarray,
    drift: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The scene after ``elapsed`` of differential rotation. What comes over the east limb has no filaments."""
    row, column = np.indices(scene.image.shape, "f4")
    x, y = (column - center[0]) / scene.radius, (row - center[1]) / scene.radius
    on_disk = x**2 + y**2 < 1
    z = np.sqrt(np.clip(1 - x**2 - y**2, 0, 1))
    now, then = sun.B0(scene.time + elapsed).rad, sun.B0(scene.time).rad
    polar, towards = y * np.cos(now) + z * np.sin(now), z * np.cos(now) - y * np.sin(now)
    turn = np.radians((13.46 - 1.43 * polar**2 - 1.8 * polar**4) * elapsed.to_value(u.day))  # synodic
    x0, towards = x * np.cos(turn) - towards * np.sin(turn), towards * np.cos(turn) + x * np.sin(turn)
    y0, z0 = polar * np.cos(then) - towards * np.sin(then), towards * np.cos(then) + polar * np.sin(then)

    origin = np.array(scene.center[::-1])[:, None, None]
    still = np.array([y, x]) * scene.radius + origin
    source = np.where(on_disk, np.array([y0, x0]) * scene.radius + origin + drift * np.clip(z0, 0, 1), still)
    seen = on_disk * np.clip(4 * z0 / np.maximum(z, 1e-3) - 1.5, 0, 1)  # 0 where the old limb would be stretched
    sample = lambda array, where, order=1: ndimage.map_coordinates(array, where, order=order)  # noqa: E731
    texture = scene.background / scene.quiet
    frame = (seen * sample(texture, source) + (1 - seen) * sample(texture, still)) * sample(scene.quiet, still)
    return frame * (1 - sample(absorption, source) * seen), sample(labels, source, 0) * (seen > 0.5)


def write(path: Path, frame: np.ndarray, time: Time, center: np.ndarray) -> None:
    """One frame, with a header that points rightly."""
    origin = SkyCoord(0 * u.arcsec, 0 * u.arcsec, obstime=time, observer="earth", frame="helioprojective")
    scale = [scenes.ARCSEC_PER_PIXEL] * 2 * u.arcsec / u.pix
    header = make_fitswcs_header(frame, origin, center * u.pix, scale, wavelength=6562.82 * u.AA)
    fits.writeto(path, np.rint(8 * frame).astype("i2"), fits.Header(dict(header)), overwrite=True)


if __name__ == "__main__":
    main()
