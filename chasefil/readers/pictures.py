"""PNG, JPEG and TIFF files as grey values, at their full depth."""

from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageOps
from tifffile import PHOTOMETRIC

from chasefil._util.quiet import ignoring
from chasefil.exceptions import InputError
from chasefil.readers.checks import MAX_SIDE, check_size, decoding, start_of

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
LUMINANCE = np.array([0.299, 0.587, 0.114], "f4")


def read_picture(path: Path, *, brightest: bool = False) -> np.ndarray:
    """A picture as it is displayed, in FITS order. What is transparent is 0.

    With ``brightest``, a pixel is its brightest colour rather than its luminance.
    """
    start = start_of(path)
    if imagecodecs.tiff_check(start):
        read = _tiff
    elif start.startswith((b"\x89PNG\r\n", b"\xff\xd8\xff")):
        read = _png_or_jpeg
    else:
        raise InputError("this is not a FITS, PNG, JPEG or TIFF file")
    with decoding(path), ignoring(Warning):
        samples, orientation = read(path)
    if brightest and samples.ndim == 3 and samples.shape[-1] >= 3:
        samples = np.dstack([samples[..., :3].max(-1), samples[..., 3:]])
    picture = Image.fromarray(grey(samples))
    picture.getexif()[ExifTags.Base.Orientation] = orientation
    return np.array(ImageOps.exif_transpose(picture))[::-1].copy()


def grey(samples: np.ndarray) -> np.ndarray:
    """Float32 brightness from an array (y, x), or one with a last axis of grey or RGB, and perhaps opacity."""
    if samples.ndim == 2:
        return samples.astype("f4")
    count = samples.shape[-1]
    values = samples[..., :3].astype("f4") @ LUMINANCE if count >= 3 else samples[..., 0].astype("f4")
    return values * (samples[..., -1] > 0) if count in (2, 4) else values


def _png_or_jpeg(path: Path) -> tuple[np.ndarray, int]:
    try:
        picture = Image.open(path)
    except Image.DecompressionBombError as error:
        raise InputError(f"the picture is over the limit of {MAX_SIDE} pixels a side") from error
    with picture:
        check_size(picture.size[::-1])
        # Pillow keeps only 8 bits of a colour PNG, and imagecodecs pads a JPEG that is cut off.
        if picture.format == "PNG":
            samples = imagecodecs.png_decode(path.read_bytes())
        else:
            samples = np.asarray(picture.convert("RGB") if picture.mode == "CMYK" else picture)
        return samples, picture.getexif().get(ExifTags.Base.Orientation, 1)


def _tiff(path: Path) -> tuple[np.ndarray, int]:
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        check_size((page.imagelength, page.imagewidth))
        if page.imagedepth > 1 or page.samplesperpixel > 4 or page.photometric == PHOTOMETRIC.CIELAB:
            raise InputError("this TIFF is neither a grey nor an RGB picture; save it as one")
        samples = np.moveaxis(page.asarray(), 0, -1) if page.axes[0] == "S" else page.asarray()
        if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            samples = page.colormap.T[samples]
        elif page.photometric == PHOTOMETRIC.MINISWHITE:
            samples = ~samples
        elif page.photometric == PHOTOMETRIC.SEPARATED:
            samples = ~samples[..., :3] * (~samples[..., 3:]).astype("f4")
        return samples, int(page.tags.valueof("Orientation", 1))
