"""One frame's results as a FITS file."""

import hashlib
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import astropy.units as u
import numpy as np
from astropy.io import fits
from sunpy.map import GenericMap

from chasefil._util.boxes import binned
from chasefil._util.files import file_in, whole_file
from chasefil.cloud.fit import OTHER_QUANTITIES, QUANTITIES, CloudFit
from chasefil.cloud.mass import Slab
from chasefil.exceptions import InputError
from chasefil.filaments.catalog import FilamentCatalog, filaments_in
from chasefil.geometry.disk import Disk
from chasefil.geometry.orientation import UPRIGHT, Orientation
from chasefil.preprocessing.darkness import Darkness
from chasefil.prominences.catalog import Prominences
from chasefil.readers.checks import check_size
from chasefil.readers.fits_files import open_fits
from chasefil.readers.observations import pixels_of_map
from chasefil.results.provenance import check_format, fits_cards, provenance
from chasefil.results.sparse_fits import BLOCK, SparseImages
from chasefil.tracking.frames import Frame
from chasefil.visualization.pictures import grey_levels

PREVIEW_SIDE = 1200  # pixels, at most
_CLOUD_IMAGES = (*QUANTITIES, *OTHER_QUANTITIES, "flags")  # the last shows that the file is whole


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
    _write(
        path,
        record,
        catalog,
        cloud,
        prominences,
        grey_levels(binned(pixels_of_map(catalog.image), _binning(catalog.disk))),
    )


def _write(
    path: Path,
    record: dict[str, Any],
    catalog: FilamentCatalog,
    cloud: CloudFit | None,
    prominences: Prominences | None,
    preview: np.ndarray,
) -> None:
    """The ``preview`` is a small copy of the image, so that pictures can be drawn once the inputs are gone."""
    disk, record = catalog.disk, record | {"filaments": [filament.measurements() for filament in catalog]}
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
    small = fits.ImageHDU(preview, fits.Header(fits_cards(disk.binned(_binning(disk)).header())), name="PREVIEW")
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
        for name in filter(cloud.values.__contains__, _CLOUD_IMAGES):
            parts.append(images.extension(name.upper(), cloud.values[name], _fits_unit(cloud.unit_of(name))))
    with whole_file(path) as partial:
        partial.write_bytes(b"".join(parts))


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


@dataclass(frozen=True)
class FrameFile:
    """A stored frame, which must have the measurements of that ``checksum`` if one is given."""

    path: Path
    checksum: int | None = None

    @classmethod
    def named(cls, folder: Path, stem: str, checksum: int | None = None) -> "FrameFile":
        """That of a results folder's frame."""
        return cls(file_in(folder / "frames", f"{stem}.fits"), checksum)

    @contextmanager
    def _opened(self) -> Iterator[tuple[fits.HDUList, dict[str, Any]]]:
        with open_fits(self.path) as hdus:
            check_format(hdus[0].header.get("FORMATV"))
            record = json.loads(hdus["RECORD"].data.tobytes())
            if self.checksum not in (None, checksum_of(record["filaments"])):
                raise InputError(
                    "it has changed since the tables were read; open the Run again, or run into the folder"
                )
            yield hdus, record

    def record(self) -> dict[str, Any]:
        """Its provenance, its input and its measurements."""
        with self._opened() as (_, record):
            return record

    def catalog(self, *, preview: bool = True) -> FilamentCatalog:
        """Its filaments. Their image is a small 8-bit copy of the input, or None without ``preview``."""
        with self._opened() as (hdus, record):
            return _catalog(hdus, record, preview)

    def for_tracking(self) -> tuple[dict[str, Any], Frame]:
        """Its record, with the ``observation`` that it is known by, and its shapes. The whole file is checked."""
        with self._opened() as (hdus, record):
            last = hdus["FLAGS" if record["cloud"] else "DARKNESS"]
            if self.path.stat().st_size % BLOCK or last.data is None:
                raise InputError("the file is cut off")
            catalog = _catalog(hdus, record, preview=False)
            # What was observed: the time and the picture, whatever the name, the container or the header's wording.
            observation = hashlib.sha256(record["frame"]["time"].encode() + hdus["PREVIEW"].data.tobytes()).hexdigest()
        record = {"orientation": UPRIGHT} | record | {"observation": observation}  # format 1 corrected none
        stated = replace(catalog, disk=catalog.disk.noting(NORTH=record["frame"]["north"]))
        return record, Frame.of(0, stated, Orientation(*record["orientation"]))

    def reorient(self, orientation: Orientation) -> dict[str, Any]:
        """Write it again with another correction to its north, and give its new record as `for_tracking` does."""
        (record, frame), catalog, cloud = self.for_tracking(), self.catalog(), self.cloud()
        turned = f"corrected by {orientation.turn:+.1f} degrees{' and a mirror' * orientation.mirror}"
        disk = frame.oriented(orientation).disk.noting(**({} if orientation == UPRIGHT else {"NORTH": turned}))
        catalog = replace(catalog, filaments=tuple(one.on(disk) for one in catalog), disk=disk)
        record |= provenance(record["settings"]) | {"orientation": orientation}
        assert catalog.image is not None
        prominences = self.prominences()
        if prominences is not None:
            prominences = replace(
                prominences, filaments=tuple(replace(one, disk=disk) for one in prominences), disk=disk
            )
        _write(self.path, record, catalog, cloud, prominences, catalog.image.data)
        return self.record()

    def prominences(self) -> Prominences | None:
        """Its prominences; None if none were sought."""
        with self._opened() as (hdus, record):
            if "sky" not in record:
                return None
            disk, rows = _disk(hdus["LABELS"]), record["prominences"]
            found = filaments_in(hdus["PROMINENCES"].data, disk) if rows else ()
            known = tuple(replace(one, known=row) for one, row in zip(found, rows, strict=True))
            return Prominences(known, disk, _disk(hdus["PREVIEW"]).to_map(hdus["PREVIEW"].data), sky=record["sky"])

    def image(self, name: str) -> GenericMap:
        """One of its images, such as ``"VELOCITY"``."""
        with self._opened() as (hdus, _):
            return _disk(hdus[name]).to_map(hdus[name].data, u.Unit(hdus[name].header.get("BUNIT", "")))

    def cloud(self) -> CloudFit | None:
        """Its cloud fit, without the spectra; None if the input was a single image."""
        with self._opened() as (hdus, record):
            stored = record["cloud"]
            if stored is None:
                return None
            disk, pixels, values = _disk(hdus["LABELS"]), np.flatnonzero(hdus["LABELS"].data), {}
            for name in filter(hdus.__contains__, _CLOUD_IMAGES):
                image = hdus[name.upper()].data
                values[name] = image.take(pixels).astype(image.dtype.newbyteorder("="))
                del hdus[name.upper()].data
        if "column_density" not in values:  # format 1
            values["column_density"], values["column_density_error"] = Slab().column_density(values)
            values["absorption"] = np.full_like(values["velocity"], np.nan)
        return CloudFit(disk, pixels, values, u.Unit(stored["unit"]), tuple(stored["ring"]), meta=stored["meta"])


def _catalog(hdus: fits.HDUList, record: dict[str, Any], preview: bool) -> FilamentCatalog:
    disk, rows = _disk(hdus["LABELS"]), record["filaments"]
    found = filaments_in(hdus["LABELS"].data, disk)
    measured = [[row[key] for key in ("label", "area", "x", "y")] for row in rows]
    drawn = [[one.label, one.area.value, *disk.to_sky(one.pixels.mean(0))] for one in found]
    if len(drawn) != len(measured) or not np.allclose(drawn, measured, 1e-9, 1e-6):
        raise InputError("its LABELS have been edited; to correct a mask, use export_masks and --masks")
    filaments = tuple(replace(one, known=row) for one, row in zip(found, rows, strict=True))
    lost = hdus["LOST"].data > 0 if record["lost"] else None
    darkness = Darkness.from_levels(hdus["DARKNESS"].data, record["darkness_binning"])
    image = _disk(hdus["PREVIEW"]).to_map(hdus["PREVIEW"].data) if preview else None
    return FilamentCatalog(filaments, disk, image, tuple(record["problems"]), lost, record["meta"], darkness)


def _disk(hdu: Any) -> Disk:
    check_size(hdu.shape)
    return Disk.from_header(hdu.header, hdu.shape)
