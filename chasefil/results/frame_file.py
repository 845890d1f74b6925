"""Reading one frame's results back."""

import json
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

from chasefil._util.files import file_in
from chasefil.cloud.fit import CloudFit
from chasefil.cloud.mass import Slab
from chasefil.exceptions import InputError
from chasefil.filaments.catalog import FilamentCatalog
from chasefil.filaments.curves import resampled
from chasefil.filaments.filament import Filament
from chasefil.geometry.disk import Disk
from chasefil.geometry.orientation import UPRIGHT, Orientation
from chasefil.preprocessing.darkness import Darkness
from chasefil.prominences.catalog import Prominences
from chasefil.readers.checks import check_size
from chasefil.readers.fits_files import open_fits
from chasefil.results.frame_writing import CLOUD_IMAGES, HCOMPRESS_LOCK, checksum_of, observation_of, write_extensions
from chasefil.results.provenance import check_format, provenance
from chasefil.results.sparse_fits import BLOCK, read_sparse
from chasefil.tracking.frames import Frame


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

    def spines(self) -> dict[int, np.ndarray]:
        """By label, the pixel positions of its spines, well enough for pictures. Format 1 has none."""
        corners = self.record().get("spines", {})
        return {int(label): resampled(np.reshape(own, (-1, 2)), 1) for label, own in corners.items()}

    def for_tracking(self) -> tuple[dict[str, Any], Frame]:
        """Its record, with the ``observation`` that it is known by, and its shapes. The whole file is checked."""
        with self._opened() as stored:
            record = stored.record
            stored.sparse("FLAGS" if record["cloud"] else "DARKNESS")
            if self.path.stat().st_size % BLOCK:
                raise InputError("the file is cut off")
            catalog = stored.catalog(preview=False)
            if "observation" not in record:  # format 1
                record = {"orientation": UPRIGHT, "observation": observation_of(record, stored.preview().data)} | record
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
        write_extensions(self.path, record, catalog, cloud, above, catalog.image.data)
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
            for name in filter(stored.hdus.__contains__, CLOUD_IMAGES):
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
        with HCOMPRESS_LOCK:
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
