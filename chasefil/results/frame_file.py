"""One frame's results as a FITS file."""

import io
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np
from astropy.io import fits
from sunpy.map import GenericMap

from chasefil._util.boxes import binned
from chasefil._util.files import whole_file
from chasefil.cloud.fit import QUANTITIES, CloudFit
from chasefil.filaments.catalog import FilamentCatalog, filaments_in
from chasefil.geometry.disk import Disk
from chasefil.preprocessing.darkness import Darkness
from chasefil.readers.checks import check_size
from chasefil.readers.fits_files import open_fits
from chasefil.readers.observations import pixels_of_map
from chasefil.results.provenance import check_format, fits_cards, provenance
from chasefil.results.sparse_fits import SparseImages
from chasefil.visualization.pictures import grey_levels

PREVIEW_SIDE = 1200  # pixels, at most


def write_frame(
    path: Path, catalog: FilamentCatalog, cloud: CloudFit | None, source: dict[str, Any], settings: dict[str, Any]
) -> None:
    """Write a frame, whole or not at all. ``source`` identifies its input."""
    disk = catalog.disk
    record = provenance(settings) | {
        "source": source,
        "frame": {
            "time": disk.viewpoint.isot,
            "status": "suspect" if catalog.problems else "ok",
            "reason": "; ".join(catalog.problems),
            "instrument": str(disk.cards.get("INSTRUME", "")),
            "plate_scale": disk.scale,
            "b0": disk.viewpoint.latitude,
            "usable_share": catalog.meta["usable_share"],
            "filaments": len(catalog),
            "pointing": disk.cards.get("POINTING", ""),
            "north": disk.cards.get("NORTH", ""),
        },
        "problems": catalog.problems,
        "lost": catalog.lost is not None,
        "darkness_binning": catalog.darkness and catalog.darkness.factor,
        "meta": dict(catalog.meta),
        "filaments": [filament.measurements() for filament in catalog],
        "cloud": cloud and {"ring": cloud.ring, "meta": dict(cloud.meta), "unit": cloud.intensity_unit.to_string()},
    }
    primary = fits.PrimaryHDU()
    primary.header["CREATOR"] = f"chasefil {record['chasefil_version']}"
    primary.header["FORMATV"] = record["format_version"], "Version of chasefil's result format"
    primary.header["WEIGHTS"] = settings["weights_sha256"]
    primary.header["COMMENT"] = "The RECORD extension holds the input's name and the settings, as JSON."

    cards = fits_cards(disk.header())
    positions = [filament.pixels @ [1, disk.shape[1]] for filament in catalog]
    labels = np.repeat([filament.label for filament in catalog], list(map(len, positions))).astype("i4")
    first = SparseImages(disk.shape, np.concatenate([labels[:0], *positions]), cards).extension("LABELS", labels)
    # astropy parses every header up to the one it seeks, so what tracking reads comes before the cloud's images.
    plain, stored = io.BytesIO(), np.frombuffer(json.dumps(record, default=np.generic.item).encode(), "u1")
    fits.HDUList([primary, fits.ImageHDU(stored, name="RECORD"), _preview(catalog)]).writeto(plain)
    head = len(primary.header.tostring())
    parts = [plain.getvalue()[:head], first, plain.getvalue()[head:]]
    if catalog.lost is not None:
        parts.append(_byte_extension("LOST", catalog.lost, disk))
    if catalog.darkness is not None:
        parts.append(_byte_extension("DARKNESS", catalog.darkness.levels, disk.binned(catalog.darkness.factor)))
    if cloud is not None:
        images = SparseImages(disk.shape, cloud.pixels, cards)
        for name in (*QUANTITIES, "flags"):
            parts.append(images.extension(name.upper(), cloud.values[name], _fits_unit(cloud.unit_of(name))))
    with whole_file(path) as partial:
        partial.write_bytes(b"".join(parts))


def _byte_extension(name: str, image: np.ndarray, disk: Disk) -> bytes:
    pixels = np.flatnonzero(image)
    return SparseImages(disk.shape, pixels, fits_cards(disk.header())).extension(name, image.take(pixels).astype("u1"))


def _fits_unit(unit: u.UnitBase) -> str:
    try:
        return str(unit.to_string("fits"))
    except ValueError:  # FITS lacks some units of intensity, such as DN
        return str(unit.to_string())


def _preview(catalog: FilamentCatalog) -> fits.ImageHDU:
    """A small copy of the image, so that pictures can be drawn once the inputs are gone."""
    factor = min(-(-max(catalog.disk.shape) // PREVIEW_SIDE), *catalog.disk.shape)
    header = fits.Header(fits_cards(catalog.disk.binned(factor).header()))
    return fits.ImageHDU(grey_levels(binned(pixels_of_map(catalog.image), factor)), header, name="PREVIEW")


@dataclass(frozen=True)
class FrameFile:
    """A stored frame."""

    path: Path

    def record(self) -> dict[str, Any]:
        """Its provenance, its input and its measurements."""
        with open_fits(self.path, disable_image_compression=True) as hdus:
            return _record(hdus)

    def catalog(self, *, preview: bool = True) -> FilamentCatalog:
        """Its filaments. Their image is a small 8-bit copy of the input, or None without ``preview``."""
        with open_fits(self.path) as hdus:
            record, disk = _record(hdus), _disk(hdus["LABELS"])
            known = {row["label"]: row for row in record["filaments"]}
            filaments = tuple(replace(one, known=known[one.label]) for one in filaments_in(hdus["LABELS"].data, disk))
            lost = hdus["LOST"].data > 0 if record["lost"] else None
            binning = record["darkness_binning"]
            darkness = Darkness.from_levels(hdus["DARKNESS"].data, binning) if binning else None
            image = _disk(hdus["PREVIEW"]).to_map(hdus["PREVIEW"].data) if preview else None
        return FilamentCatalog(filaments, disk, image, tuple(record["problems"]), lost, record["meta"], darkness)

    def image(self, name: str) -> GenericMap:
        """One of its images, such as ``"VELOCITY"``."""
        with open_fits(self.path) as hdus:
            return _disk(hdus[name]).to_map(hdus[name].data, u.Unit(hdus[name].header.get("BUNIT", "")))

    def cloud(self) -> CloudFit | None:
        """Its cloud fit, without the spectra; None if the input was a single image."""
        with open_fits(self.path) as hdus:
            stored = _record(hdus)["cloud"]
            if stored is None:
                return None
            disk, pixels, values = _disk(hdus["LABELS"]), np.flatnonzero(hdus["LABELS"].data), {}
            for name in (*QUANTITIES, "flags"):
                image = hdus[name.upper()].data
                values[name] = image.take(pixels).astype(image.dtype.newbyteorder("="))
                del hdus[name.upper()].data
        return CloudFit(disk, pixels, values, u.Unit(stored["unit"]), tuple(stored["ring"]), meta=stored["meta"])


def _record(hdus: fits.HDUList) -> dict[str, Any]:
    check_format(hdus[0].header.get("FORMATV"))
    return dict(json.loads(hdus["RECORD"].data.tobytes()))


def _disk(hdu: Any) -> Disk:
    check_size(hdu.shape)
    return Disk.from_header(hdu.header, hdu.shape)
