"""One frame's results as a FITS file."""

import hashlib
import io
import json
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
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
from chasefil.filaments.catalog import FilamentCatalog
from chasefil.filaments.filament import Filament
from chasefil.geometry.disk import Disk
from chasefil.geometry.orientation import UPRIGHT, Orientation
from chasefil.preprocessing.darkness import Darkness
from chasefil.prominences.catalog import Prominences
from chasefil.readers.checks import check_size
from chasefil.readers.fits_files import open_fits
from chasefil.readers.observations import pixels_of_map
from chasefil.results.provenance import check_format, fits_cards, provenance
from chasefil.results.sparse_fits import BLOCK, SparseImages, read_sparse
from chasefil.tracking.frames import Frame
from chasefil.visualization.pictures import grey_levels

PREVIEW_SIDE = 1200  # pixels, at most
SMALL_PREVIEW = 100_000  # pixels, below which compressing saves nothing worth its loss
#: CFITSIO keeps this codec's state in globals, so two threads at once would spoil each other's pictures.
_HCOMPRESS = threading.Lock()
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
    preview = grey_levels(binned(pixels_of_map(catalog.image), _binning(catalog.disk)))
    _write(path, record | {"observation": _observation(record, preview)}, catalog, cloud, prominences, preview)


def _observation(record: dict[str, Any], preview: np.ndarray) -> str:
    """What was observed: the time and the picture, whatever the name, the container or the header's wording."""
    return hashlib.sha256(record["frame"]["time"].encode() + preview.tobytes()).hexdigest()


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
    small = _preview_extension(preview, disk.binned(_binning(disk)))
    with _HCOMPRESS:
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
    def _opened(self) -> Iterator["_Extensions"]:
        with open_fits(self.path, disable_image_compression=True) as hdus:
            check_format(hdus[0].header.get("FORMATV"))
            stored = _Extensions(hdus, json.loads(hdus["RECORD"].data.tobytes()))
            if self.checksum not in (None, checksum_of(stored.record["filaments"])):
                raise InputError(
                    "it has changed since the tables were read; open the Run again, or run into the folder"
                )
            yield stored

    def record(self) -> dict[str, Any]:
        """Its provenance, its input and its measurements."""
        with self._opened() as stored:
            return stored.record

    def catalog(self, *, preview: bool = True) -> FilamentCatalog:
        """Its filaments. Their image is a small 8-bit copy of the input, or None without ``preview``."""
        with self._opened() as stored:
            return stored.catalog(preview)

    def for_tracking(self) -> tuple[dict[str, Any], Frame]:
        """Its record, with the ``observation`` that it is known by, and its shapes. The whole file is checked."""
        with self._opened() as stored:
            record = stored.record
            stored.sparse("FLAGS" if record["cloud"] else "DARKNESS")
            if self.path.stat().st_size % BLOCK:
                raise InputError("the file is cut off")
            catalog = stored.catalog(preview=False)
            if "observation" not in record:  # format 1
                record = {"orientation": UPRIGHT, "observation": _observation(record, stored.preview().data)} | record
        stated = replace(catalog, disk=catalog.disk.noting(NORTH=record["frame"]["north"]))
        return record, Frame.of(0, stated, Orientation(*record["orientation"]))

    def reorient(self, orientation: Orientation) -> dict[str, Any]:
        """Write it again with another correction to its north, and give its new record as `for_tracking` does."""
        (record, frame), catalog, cloud = self.for_tracking(), self.catalog(), self.cloud()
        turned = f"corrected by {orientation.turn:+.1f} degrees{' and a mirror' * orientation.mirror}"
        disk = frame.oriented(orientation).disk.noting(**({} if orientation == UPRIGHT else {"NORTH": turned}))
        catalog = replace(catalog, filaments=tuple(one.on(disk) for one in catalog), disk=disk)
        record |= provenance(record["settings"]) | {"orientation": orientation}
        if (above := self.prominences()) is not None:
            above = replace(above, filaments=tuple(replace(one, disk=disk) for one in above), disk=disk)
        assert catalog.image is not None
        _write(self.path, record, catalog, cloud, above, catalog.image.data)
        return self.record()

    def prominences(self, *, preview: bool = True) -> Prominences | None:
        """Its prominences; None if none were sought."""
        with self._opened() as stored:
            if "sky" not in stored.record:
                return None
            rows = stored.record["prominences"]
            found = stored.filaments("PROMINENCES") if rows else ()
            known = tuple(replace(one, known=row) for one, row in zip(found, rows, strict=True))
            return Prominences(known, stored.disk, stored.preview() if preview else None, sky=stored.record["sky"])

    def image(self, name: str) -> GenericMap:
        """One of its images, such as ``"VELOCITY"``."""
        with self._opened() as stored:
            if name.upper() == "PREVIEW":
                return stored.preview()
            header, image = stored.hdus[name].header, stored.dense(name)
            return Disk.from_header(header, image.shape).to_map(image, u.Unit(header.get("BUNIT", "")))

    def cloud(self) -> CloudFit | None:
        """Its cloud fit, without the spectra; None if the input was a single image."""
        with self._opened() as stored:
            if (cloud := stored.record["cloud"]) is None:
                return None
            disk, pixels, values = stored.disk, stored.sparse("LABELS")[1], {}
            for name in filter(stored.hdus.__contains__, _CLOUD_IMAGES):
                _, filled, own = stored.sparse(name)
                values[name] = np.full(len(pixels), 0 if name == "flags" else np.nan, own.dtype)
                values[name][np.searchsorted(pixels, filled)] = own
        if "column_density" not in values:  # format 1
            values["column_density"], values["column_density_error"] = Slab().column_density(values)
            values["absorption"] = np.full_like(values["velocity"], np.nan)
        return CloudFit(disk, pixels, values, u.Unit(cloud["unit"]), tuple(cloud["ring"]), meta=cloud["meta"])


@dataclass(frozen=True)
class _Extensions:
    """An open frame, with its compressed images still as tables."""

    hdus: fits.HDUList
    record: dict[str, Any]

    def sparse(self, name: str) -> tuple[tuple[int, int], np.ndarray, np.ndarray]:
        place = self.hdus[name].fileinfo()
        place["file"].seek(place["datLoc"])
        if len(content := place["file"].read(place["datSpan"])) < place["datSpan"]:
            raise InputError("the file is cut off")
        return read_sparse(self.hdus[name], content)

    def dense(self, name: str) -> np.ndarray:
        shape, pixels, values = self.sparse(name)
        image = np.full(shape, np.nan if values.dtype.kind == "f" else 0, values.dtype)
        image.flat[pixels] = values
        return image

    @cached_property
    def disk(self) -> Disk:
        header = self.hdus["LABELS"].header
        return Disk.from_header(header, (header["ZNAXIS2"], header["ZNAXIS1"]))

    def filaments(self, name: str) -> list[Filament]:
        (_, width), pixels, labels = self.sparse(name)
        order = np.argsort(labels, kind="stable")
        numbers, starts = np.unique(labels[order], return_index=True)
        parts = np.split(np.stack(np.divmod(pixels[order], width)[::-1], 1), starts[1:])
        return [Filament.of_pixels(label, own, self.disk) for label, own in zip(numbers.tolist(), parts, strict=False)]

    def preview(self) -> GenericMap:
        hdu = self.hdus["PREVIEW"]
        hdu = fits.CompImageHDU(bintable=hdu) if isinstance(hdu, fits.BinTableHDU) else hdu
        check_size(hdu.shape)
        with _HCOMPRESS:
            return Disk.from_header(hdu.header, hdu.shape).to_map(hdu.data.clip(0, 255).astype("u1"))

    def catalog(self, preview: bool) -> FilamentCatalog:
        record, found, disk = self.record, self.filaments("LABELS"), self.disk
        measured = [[row[key] for key in ("label", "area", "x", "y")] for row in record["filaments"]]
        drawn = [[one.label, one.area.value, *disk.to_sky(one.pixels.mean(0))] for one in found]
        if len(drawn) != len(measured) or not np.allclose(drawn, measured, 1e-9, 1e-6):
            raise InputError("its LABELS have been edited; to correct a mask, use export_masks and --masks")
        filaments = tuple(replace(one, known=row) for one, row in zip(found, record["filaments"], strict=True))
        lost = self.dense("LOST") > 0 if record["lost"] else None
        darkness = Darkness.from_levels(self.dense("DARKNESS"), record["darkness_binning"])
        image = self.preview() if preview else None
        return FilamentCatalog(filaments, disk, image, tuple(record["problems"]), lost, record["meta"], darkness)
