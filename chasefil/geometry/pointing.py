"""Settling where the Sun is, from what a header says and what the limb shows."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from chasefil._util.boxes import field_of
from chasefil.exceptions import ChasefilWarning, InputError
from chasefil.geometry.disk import Disk, LimbCheck
from chasefil.geometry.limb import Limb, fit_limb

NO_SUN = "no Sun found: the image shows no round edge of a disk"
#: The H-alpha limb over the photosphere's radius, outside which a header's plate scale cannot be right.
PLAUSIBLE_LIMB = (0.985, 1.02)
#: Arcsec. A standard header that agrees with the limb this well is as good as the fit, and is kept.
POINTING_TOLERANCE = 2.0
#: Ovalness. The first moves the limb by that tolerance. Real CHASE limbs are up to the second longer from pole to
#: pole, and are so rough that an ellipse fits them little better than a circle.
LEAST_OVALNESS, ROUGH_OVALNESS = 0.004, 0.01
#: Fractions of the limb: what gives a plate scale where there is none, and what may overrule one.
ENOUGH_LIMB, MOST_OF_THE_LIMB = 0.3, 0.55
#: Arcsec. A round thing of this radius, by the header's scale, is a spot or a patch of plage in a cut-out.
SUNSPOT = (1.0, 80.0)


@dataclass(frozen=True)
class Optics:
    """What is known of an instrument's disk before its image is seen."""

    #: The radius of the limb in solar radii, where it has been measured. Filters let in the wings, so otherwise it is
    #: taken to be the photosphere's, as GONG's own headers have it.
    limb_height: float | None = None
    #: Whether a header's disk centre that nearly agrees with the limb is as good as the fit.
    points_well: bool = True
    #: Whether its pipeline makes each disk round, so that an oval one is spoiled.
    rounded: bool = False


def checked_against_limb(stated: Disk, image: np.ndarray, optics: Optics, *, has_scale: bool = True) -> Disk:
    """The header's grid, corrected where the limb contradicts it. A cut-out that shows no limb keeps its header.

    Without ``has_scale``, the header gives only the directions of the axes.
    """
    expected = _limb_in_grid(stated)
    limb = fit_limb(image, stated.matrix, thorough=not has_scale or len(expected) > 0)
    if not has_scale:
        if limb is None or limb.coverage < ENOUGH_LIMB:
            raise InputError(NO_SUN if limb is None else "too little of the limb is in view to give the plate scale")
        return _on_limb(stated, limb, optics, keep_scale=False, is_rough=optics.limb_height is not None)
    if limb is not None and SUNSPOT[0] < limb.ellipse.radius * stated.scale < SUNSPOT[1]:
        limb = None
    if limb is not None and limb.coverage > MOST_OF_THE_LIMB:
        return _held_against(stated, _on_limb(stated, limb, optics, keep_scale=True, is_rough=True), optics, 1)
    # A short arc gives its radius only to some per cent.
    if limb is not None and abs(limb.ellipse.radius * stated.scale / stated.limb - 1) < 0.015 / limb.coverage:
        return _held_against(stated, _on_arc(stated, limb, optics), optics, limb.coverage)
    check = LimbCheck(stated.limb, None, _contradiction(stated, image, expected))
    return replace(stated, limb_check=check).noting(POINTING="header, no limb in view")


def _on_limb(disk: Disk, limb: Limb, optics: Optics, *, keep_scale: bool, is_rough: bool) -> Disk:
    """The grid on which a limb is a circle about the origin. ``is_rough`` allows for ovalness of the Sun's own."""
    on_sky = limb.ellipse.transformed(disk.matrix)
    matrix, radius, roundness = disk.matrix, on_sky.radius, limb.roundness
    natural = min(4 * limb.scatter / limb.ellipse.radius, ROUGH_OVALNESS) if is_rough else 0
    expected = (optics.limb_height or 1) * disk.viewpoint.solar_radius
    if on_sky.ovalness > max(LEAST_OVALNESS, natural):
        # A spectroheliogram's scale is right along the slit, and wrong along the scan.
        radius = min(radius, *np.linalg.eigvalsh(on_sky.axes), key=lambda axis: abs(axis - expected))
        roundness = 0.0 if optics.rounded and on_sky.ovalness > ROUGH_OVALNESS else roundness
        matrix = radius * np.linalg.solve(on_sky.axes, matrix)
    if not (keep_scale and PLAUSIBLE_LIMB[0] < radius / disk.viewpoint.solar_radius < PLAUSIBLE_LIMB[1]):
        matrix, radius = matrix * expected / radius, expected
    fitted = replace(disk, center=limb.ellipse.center, matrix=matrix, limb_check=LimbCheck(float(radius), roundness))
    return fitted.noting(POINTING="limb fit")


def _on_arc(disk: Disk, limb: Limb, optics: Optics) -> Disk:
    """The grid, moved onto a part of the limb. A known radius holds the fit, which a short arc leaves loose."""
    center, radius = limb.ellipse.center, limb.ellipse.radius * disk.scale
    if optics.limb_height is not None or "HA_LIMB" in disk.cards:
        radius = disk.limb
        sky = disk.to_sky(limb.points)
        shift = least_squares(lambda middle: np.hypot(*(sky - middle).T) - radius, disk.to_sky(center)).x
        center = disk.to_pixels(shift)
    return replace(disk, center=center, limb_check=LimbCheck(radius, limb.roundness)).noting(POINTING="limb fit")


def _held_against(stated: Disk, fitted: Disk, optics: Optics, coverage: float) -> Disk:
    """The fitted grid, or the stated one where that is as good."""
    error = float(np.hypot(*stated.to_sky(fitted.center)))
    if abs(fitted.scale / stated.scale - 1) > ROUGH_OVALNESS:
        finding = f"plate scale of {stated.scale:.3f} arcsec is {fitted.scale:.3f} by the limb"
    elif not np.array_equal(fitted.matrix, stated.matrix):
        finding = "plate scales leave the disk oval"
    elif not optics.points_well:
        return fitted
    elif error > max(POINTING_TOLERANCE, stated.scale) / coverage**2:  # an arc places the centre less well
        finding = f"disk centre is {error:.1f} arcsec from that of the limb"
    else:
        # An arc's radius belongs with its own centre, and would not fit the header's.
        kept = fitted if coverage > ENOUGH_LIMB else replace(fitted, limb_check=LimbCheck(stated.limb, 1))
        return replace(kept, center=stated.center).noting(POINTING="header, checked by limb fit")
    message = f"The header's {finding}. Results follow the limb, as does the Map from chasefil.read_image."
    warnings.warn(message, ChasefilWarning, stacklevel=2)
    return fitted


_AROUND = np.exp(1j * np.linspace(0, 2 * np.pi, 72, endpoint=False)).view(float).reshape(-1, 2)


def _limb_in_grid(disk: Disk) -> np.ndarray:
    """Pixel positions just inside the stated limb, in those of the directions `_AROUND` in which it is on the grid."""
    inner, outer = (disk.to_pixels(height * disk.limb * _AROUND) for height in (0.97, 1.03))
    return inner[disk.contains(inner) & disk.contains(outer)]


def _contradiction(disk: Disk, image: np.ndarray, expected: np.ndarray) -> str:
    """Why an image in which no limb was found cannot be what its header says, if it cannot."""
    field = field_of(image)
    scanned = field[tuple(np.rint(expected).astype(int).T[::-1])] | ~field.any()
    if scanned.sum() > 0.7 * len(_AROUND):
        return NO_SUN
    rows, columns = np.mgrid[: disk.shape[0] : disk.shape[0] // 50 + 1, : disk.shape[1] : disk.shape[1] // 50 + 1]
    distance, values = np.hypot(*disk.to_sky(np.stack([columns, rows], -1)).T).T / disk.limb, image[rows, columns]
    known = np.isfinite(values) & field[rows, columns]
    inside, sky = (values[part & known] for part in (distance < 0.97, distance > 1.15))
    if min(inside.size, sky.size) > 0.02 * values.size and np.median(sky) > 0.7 * np.median(inside) > 0:
        return "the header puts the limb across this cut-out, which shows none; move CRPIX with the cut"
    return ""
