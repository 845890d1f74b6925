"""From a folder of scans to images and labels to train on."""

from collections.abc import Iterable
from pathlib import Path

from astropy.io import fits
from astropy.table import QTable
from sunpy.map import GenericMap
from tqdm.auto import tqdm

from chasefil._util.columns import make_table
from chasefil._util.files import PathLike, whole_file
from chasefil.geometry.disk import Disk
from chasefil.pipeline.folder import locked
from chasefil.pipeline.frame_job import miss_of
from chasefil.pipeline.inputs import Input, check_apart, find_inputs
from chasefil.readers.cubes import read_cube
from chasefil.readers.fits_files import is_fits
from chasefil.results.provenance import fits_cards, printable, provenance
from chasefil.results.store import Miss
from chasefil.results.tables import FRAME_COLUMNS
from chasefil.training.labeling import SpectralClasses, SpectralLabeler

_COLUMNS = {name: FRAME_COLUMNS[name] for name in ("status", "file", "reason")}


def label_scans(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    labeler: SpectralLabeler | SpectralClasses | None = None,
    progress: bool = True,
) -> QTable:
    """Write each scan's line-centre image to ``out/images``, and its model-labelled mask to ``out/labels``.

    A scan that already has a label there is skipped, as the label may have been corrected since.

    Parameters
    ----------
    inputs
        Cubes, or folders of them.
    out
        The folder to write into.
    labeler
        By default a `SpectralLabeler`, which fits each scan anew. `SpectralClasses` are applied as they are.
    progress
        Whether to show a progress bar.

    Returns
    -------
    astropy.table.QTable
        Each input's ``status`` (``ok``, ``skipped`` or ``failed``), ``file`` and ``reason``.
    """
    out, labeler = Path(out), labeler or SpectralLabeler()
    sources, rows = find_inputs(inputs, out), []
    check_apart(sources, out / "images", out / "labels")
    with locked(out):
        for source in tqdm(sources, "Labelling", unit="file", disable=not progress):
            try:
                status, reason = _write_pair(source, out, labeler) or ("ok", "")
            except Exception as error:
                status, reason = miss_of(source, error)
            rows.append({"status": status, "file": printable(source.name), "reason": reason})
    return make_table(rows, _COLUMNS)


def _write_pair(source: Input, out: Path, labeler: SpectralLabeler | SpectralClasses) -> Miss | None:
    if source.reason_to_skip or (source.listed and not is_fits(source.path)):
        return Miss("skipped", source.reason_to_skip or "not a cube")
    content = str(source.identity.get("content"))[:40]
    for name in (f"{source.stem}.fits", f"{source.stem}-{source.place}.fits"):
        image, label = out / "images" / name, out / "labels" / name
        if not label.exists():
            break
        if image.exists() and fits.getheader(image).get("SOURCE") == content:
            return Miss("skipped", f"it already has the label {label}")
    cube = read_cube(source.path)
    mask = labeler.label(cube)
    stamp = provenance({})
    cards = {"CREATOR": f"chasefil {stamp['chasefil_version']}", "FORMATV": stamp["format_version"], "SOURCE": content}
    _write(image, cube.line_center(), cube.disk, cards)
    _write(label, mask, cube.disk, cards | {"LABELLED": f"model-labelled by {labeler!r}"})
    return None


def _write(path: Path, image: GenericMap, disk: Disk, cards: dict) -> None:
    with whole_file(path) as partial:
        fits.writeto(partial, image.data, fits.Header(fits_cards(disk.header() | cards)))
