"""Finding the parts of a disk that hold no measurement."""

import cv2
import numpy as np

from chasefil._util.boxes import field_of, grown, pieces_holding

UNSCANNED, RIM = "the edge of the scanned region", "the dim edge of the picture"
OBSTRUCTION, CLOUD = "an eclipse or obstruction", "cloud"
MARGIN = 4.0  # arcsec: blur and interpolation spread a loss into its neighbours
SHADOW_WIDTH = 90.0  # arcsec: no filament or sunspot is this wide and nearly black
SHADOW_MARGIN = 20.0  # arcsec
SHADOW_BRIGHTNESS = 0.35
SATURATED_WIDTH = 8.0  # arcsec
INNER_MU = 0.15  # nearer the limb, the cropping of pictures looks like a loss
#: A rim is at most this wide, and at least this long and this dim, in arcsec and in units of the quiet Sun. No filament
#: keeps to a picture's edge for so long.
RIM_WIDTH, RIM_LENGTH, RIM_DEPTH = 24.0, 300.0, 0.04


def find_lost(
    data: np.ndarray, relative: np.ndarray, mu: np.ndarray, scale: float
) -> tuple[np.ndarray, dict[str, float]]:
    """The lost pixels, with a margin, and the fraction of the disk in view that each cause took.

    ``scale`` is in arcsec per pixel.
    """
    inner = mu > INNER_MU
    unscanned = _unscanned(data, inner)
    seen = mu > 0 if unscanned is None else (mu > 0) & ~grown(unscanned, 2)
    inner &= seen
    missing = ~np.isfinite(relative)
    dark = (relative < SHADOW_BRIGHTNESS) & seen
    brightest = np.max(data, where=inner & ~missing, initial=-np.inf)
    shadow = _wide_parts(dark, SHADOW_WIDTH / scale)
    causes = {
        UNSCANNED: unscanned,
        RIM: _dim_rims(relative, inner, scale),
        "missing values": missing & seen,
        "dropped rows or columns": _dropped_lines(data, dark if shadow is None else dark & ~shadow, inner),
        OBSTRUCTION: None if shadow is None else grown(shadow, SHADOW_MARGIN / scale),
        # An image without noise is flat at its maximum too, but there the maximum is the quiet Sun.
        "saturation": _wide_parts((data >= brightest) & inner, SATURATED_WIDTH / scale)
        if np.min(data, where=inner & ~missing & ~dark, initial=np.inf) < brightest
        else None,
    }
    lost, losses = np.zeros(data.shape, bool), {}
    for cause, pixels in causes.items():
        if pixels is not None and pixels.any():
            losses[cause] = int(np.count_nonzero(pixels & inner)) / (int(np.count_nonzero(inner)) or 1)
            lost |= grown(pixels, MARGIN / scale)
    return lost, losses


def _unscanned(data: np.ndarray, inner: np.ndarray) -> np.ndarray | None:
    """The empty part of a region scan's grid, which is no more a fault than the edge of a cut-out is."""
    if data[::8, ::8][inner[::8, ::8]].all():
        return None
    outside = ~field_of(np.nan_to_num(data, nan=1))
    return outside if (outside & inner).any() else None


def _dim_rims(relative: np.ndarray, inner: np.ndarray, scale: float) -> np.ndarray | None:
    """The outer rows and columns of a picture that cuts the disk, where a camera's window shades them all along."""
    rims, width = np.zeros(inner.shape, bool), min(max(round(RIM_WIDTH / scale), 1), min(inner.shape) // 2)
    for side in range(4):
        light, inside, rim = (np.rot90(image, side)[: 2 * width] for image in (relative, inner, rims))
        strip = np.nan_to_num(light[:, inside.all(0)], nan=1, posinf=1, neginf=1)
        if width and strip.shape[1] >= max(RIM_LENGTH / scale, 16):
            stretches = np.array_split(strip, 8, axis=1)
            depths = np.array([np.median(part[width:]) - np.median(part[:width], axis=1) for part in stretches])
            profile = np.median(depths, axis=0)
            # All of its stretches are alike, but for one that may hold a filament or plage.
            if np.sort(depths[:, 0])[1] > max(RIM_DEPTH, profile[0] / 3):
                rim[:width] |= np.logical_and.accumulate(profile > RIM_DEPTH / 2)[:, None]
    return rims if rims.any() else None


def _wide_parts(mask: np.ndarray, width: float) -> np.ndarray | None:
    """The connected regions that somewhere hold a square of ``width`` pixels."""
    side = max(int(width), 2)
    if np.count_nonzero(mask) < side**2:
        return None
    cores = cv2.erode(mask.view("u1"), np.ones((side, side), "u1"), borderValue=(0,)).view(bool)
    return pieces_holding(mask, cores) if cores.any() else None


def _dropped_lines(data: np.ndarray, dark: np.ndarray, inner: np.ndarray) -> np.ndarray | None:
    """Rows and columns that are black right across the disk, or over a long stretch of it."""
    if not dark.any():
        return None
    dark = dark & inner
    lines = np.zeros(dark.shape, bool)
    for axis in (0, 1):
        black, chord = (cv2.reduce(mask.view("u1"), axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S) for mask in (dark, inner))
        lines |= (black > 0.6 * chord) & (chord > 20)
    # Scans are derotated after rows drop, so a gap can run at any angle. It is empty, as no filament in a
    # linear image is, and thin and straight, as none clipped to black in an enhanced picture is.
    empty = dark & (data <= 0)
    if np.count_nonzero(empty) > 50:
        for outline in cv2.findContours(empty.view("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            width, length = sorted(cv2.minAreaRect(outline)[1])
            if length > 25 * (width + 1) or cv2.contourArea(outline) > 0.95 * width * length > 100:
                cv2.drawContours(lines.view("u1"), [outline], 0, (1,), cv2.FILLED)
    return lines
