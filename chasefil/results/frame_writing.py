"""Writing one frame's results as a FITS file."""

import hashlib
import io
import json
import threading
import zlib
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np
from astropy.io import fits

from chasefil._util.boxes import binned
from chasefil._util.files import whole_file
from chasefil.cloud.fit import OTHER_QUANTITIES, QUANTITIES, CloudFit
from chasefil.filaments.catalog import FilamentCatalog
from chasefil.filaments.curves import corners
from chasefil.geometry.disk import Disk
from chasefil.geometry.orientation import UPRIGHT
from chasefil.prominences.catalog import Prominences
from chasefil.readers.observations import pixels_of_map
from chasefil.results.provenance import fits_cards, provenance
from chasefil.results.sparse_fits import SparseImages
from chasefil.visualization.pictures import grey_levels

PREVIEW_SIDE = 1200  # pixels, at most
SMALL_PREVIEW = 100_000  # pixels, below which compressing saves nothing worth its loss
SPINE_TOLERANCE = 0.25  # pixels, which no picture shows
#: CFITSIO keeps this codec's state in globals, so two threads at once would spoil each other's pictures.
HCOMPRESS_LOCK = threading.Lock()
CLOUD_IMAGES = (*QUANTITIES, *OTHER_QUANTITIES, "flags")  # the last shows that the file is whole


def summary_of(catalog: FilamentCatalog) -> dict[str, Any]:
    """What a catalogue gives of its row of ``frames.ecsv``."""
    disk = catalog.disk
    return {
        "time": disk.viewpoint.isot,
        "status": "suspect" if catalog.problems else "ok",
        "reason": "; ".join(catalog.problems),
        "instrument": str(disk.cards.get("INSTRUME", "")),
        "plate_scale": disk.scale,
        "b0": disk.viewpoint.latitude,
        "usable_share": catalog.meta.get("usable_share", np.nan),
        "precision": catalog.meta.get("precision", ""),
        "filaments": len(catalog),
        "pointing": disk.cards.get("POINTING", ""),
        "north": disk.cards.get("NORTH", ""),
    }


def checksum_of(filaments: list[dict[str, Any]]) -> int:
    """Of a frame's measurements."""
    return zlib.crc32(json.dumps(filaments).encode())


def write_frame(
    path: Path,
    catalog: FilamentCatalog,
    cloud: CloudFit | None,
    prominences: Prominences | None,
    source: dict[str, Any],
    settings: dict[str, Any],
) -> None:
    """Write a frame, whole or not at all. ``source`` identifies its input."""
    record = provenance(settings) | {
        "source": source,
        "frame": summary_of(catalog),
        "orientation": UPRIGHT,
        "problems": catalog.problems,
        "lost": catalog.lost is not None,
        "darkness_binning": catalog.darkness and catalog.darkness.factor,
        "meta": dict(catalog.meta),
        "cloud": cloud and {"ring": cloud.ring, "meta": dict(cloud.meta), "unit": cloud.intensity_unit.to_string()},
    }
    preview = grey_levels(binned(pixels_of_map(catalog.image), _binning(catalog.disk)))
    write_extensions(
        path, record | {"observation": observation_of(record, preview)}, catalog, cloud, prominences, preview
    )


def observation_of(record: dict[str, Any], preview: np.ndarray) -> str:
    """What was observed: the time and the picture, whatever the name, the container or the header's wording."""
    return hashlib.sha256(record["frame"]["time"].encode() + preview.tobytes()).hexdigest()


def write_extensions(
    path: Path,
    record: dict[str, Any],
    catalog: FilamentCatalog,
    cloud: CloudFit | None,
    prominences: Prominences | None,
    preview: np.ndarray,
) -> None:
    """The ``preview`` is a small copy of the image, so that pictures can be drawn once the inputs are gone."""
    disk, record = catalog.disk, record | {"filaments": [filament.measurements() for filament in catalog]}
    # Tracing them again would take a third of the time of the frame's pictures.
    record["spines"] = {
        one.label: corners(one.spine().pixels, SPINE_TOLERANCE).ravel().round(2).tolist() for one in catalog
    }
    if prominences is not None:
        record |= {"sky": prominences.sky, "prominences": prominences.rows()}
    primary = fits.PrimaryHDU()
    primary.header["CREATOR"] = f"chasefil {record['chasefil_version']}"
    primary.header["FORMATV"] = record["format_version"], "Version of chasefil's result format"
    primary.header["WEIGHTS"] = record["settings"]["weights_sha256"]
    primary.header["COMMENT"] = "The RECORD extension holds the input's name and the settings, as JSON."

    cards = fits_cards(disk.header())
    first = _label_extension("LABELS", catalog)
    # astropy parses every header up to the one it seeks, so what tracking reads comes before the cloud's images.
    plain, stored = io.BytesIO(), np.frombuffer(json.dumps(record, default=np.generic.item).encode(), "u1")
    small = _preview_extension(preview, disk.binned(_binning(disk)))
    with HCOMPRESS_LOCK:
        fits.HDUList([primary, fits.ImageHDU(stored, name="RECORD"), small]).writeto(plain)
    head = len(primary.header.tostring())
    parts = [plain.getvalue()[:head], first, plain.getvalue()[head:]]
    if prominences:
        parts.append(_label_extension("PROMINENCES", prominences))
    if catalog.lost is not None:
        parts.append(_byte_extension("LOST", catalog.lost, disk))
    if catalog.darkness is not None:
        parts.append(_byte_extension("DARKNESS", catalog.darkness.levels, disk.binned(catalog.darkness.factor)))
    if cloud is not None:
        images = SparseImages(disk.shape, cloud.pixels, cards)
        for name in filter(cloud.values.__contains__, CLOUD_IMAGES):
            parts.append(images.extension(name.upper(), cloud.values[name], _fits_unit(cloud.unit_of(name))))
    with whole_file(path) as partial:
        partial.write_bytes(b"".join(parts))


def _preview_extension(preview: np.ndarray, disk: Disk) -> fits.ImageHDU | fits.CompImageHDU:
    """Compressed with a loss of about half of the picture's finest texture, as it would be nine tenths of the file."""
    header = fits.Header(fits_cards(disk.header()))
    if preview.size < SMALL_PREVIEW:
        return fits.ImageHDU(preview, header, name="PREVIEW")
    texture = abs(np.diff(preview[::8].astype("i2"))).mean()
    options = {"hcomp_scale": round(np.clip(6 * texture, 12, 60)), "tile_shape": preview.shape}
    return fits.CompImageHDU(preview.astype("i2"), header, name="PREVIEW", compression_type="HCOMPRESS_1", **options)


def _label_extension(name: str, catalog: FilamentCatalog) -> bytes:
    disk = catalog.disk
    positions = [filament.pixels @ [1, disk.shape[1]] for filament in catalog]
    labels = np.repeat([filament.label for filament in catalog], list(map(len, positions))).astype("i4")
    images = SparseImages(disk.shape, np.concatenate([labels[:0], *positions]), fits_cards(disk.header()))
    return images.extension(name, labels)


def _byte_extension(name: str, image: np.ndarray, disk: Disk) -> bytes:
    pixels = np.flatnonzero(image)
    return SparseImages(disk.shape, pixels, fits_cards(disk.header())).extension(name, image.take(pixels).astype("u1"))


def _fits_unit(unit: u.UnitBase) -> str:
    try:
        return str(unit.to_string("fits"))
    except ValueError:  # FITS lacks some units of intensity, such as DN
        return str(unit.to_string())


def _binning(disk: Disk) -> int:
    return min(-(-max(disk.shape) // PREVIEW_SIDE), *disk.shape)
