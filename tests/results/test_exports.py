import csv
import json
import re
from importlib import resources
from urllib.parse import unquote

import astropy.units as u
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import QTable, Table
from awkward import NAMES, awkward_run, empty_run
from PIL import Image
from skimage.measure import points_in_poly
from sunpy.net.hek import HEKTable

import chasefil
from chasefil.results.hek import _record


@pytest.fixture
def awkward(tmp_path_factory):
    return awkward_run(tmp_path_factory.getbasetemp())


@pytest.fixture(scope="module")
def records(small_run, tmp_path_factory):
    return json.loads(chasefil.export_hek(small_run, tmp_path_factory.mktemp("hek") / "hek.json").read_text())["result"]


def csv_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def points(chain_code):
    return np.array(re.findall(r"[-\d.]+", chain_code), float).reshape(-1, 2)


def test_fits_keeps_values_units_and_provenance(small_run, tmp_path):
    path = chasefil.export_catalog(small_run, tmp_path / "new" / "catalog.FITS")
    table, header = QTable.read(path, mask_invalid=False), fits.getheader(path, "CATALOG")
    assert table.colnames == small_run.catalog.colnames
    assert table["time"][0] == "2023-09-16T04:00:00.000"
    for name, unit in {"area": u.arcsec**2, "velocity": u.km / u.s, "surface_length": u.Mm}.items():
        assert table[name].unit == unit
        np.testing.assert_array_equal(table[name], small_run.catalog[name])
    assert "UTC" in header[f"TCOMM{table.colnames.index('time') + 1}"]
    assert (header["FORMATV"], header["WEIGHTS"]) == (2, chasefil.FilamentSegmenter().weights_hash)
    assert json.loads(header["SETTINGS"])["tracker"] == "overlap"


def test_names_come_back_from_fits(awkward, tmp_path):
    names = fits.getdata(chasefil.export_catalog(awkward, tmp_path / "catalog.fits"))["file"]
    assert list(dict.fromkeys(map(unquote, names))) == NAMES
    assert awkward.catalog["file"][0] == NAMES[0], "the run's own table is untouched"


def test_csv_keeps_names_but_holds_no_formula(awkward, tmp_path):
    rows = csv_rows(chasefil.export_catalog(awkward, tmp_path / "catalog.csv"))
    assert list(dict.fromkeys(row["file"] for row in rows)) == [f"./{NAMES[0]}", *NAMES[1:]]
    assert [float(row["x"]) for row in rows] == awkward.catalog["x"].to_value(u.arcsec).tolist()
    assert {row["format_version"] for row in rows} == {"2"}


def test_another_suffix_is_refused(small_run, tmp_path):
    with pytest.raises(chasefil.InputError, match=r"\.fits or \.csv"):
        chasefil.export_catalog(small_run, tmp_path / "catalog.xlsx")
    assert not list(tmp_path.iterdir())


def test_an_empty_run_exports_empty_files(tmp_path_factory, tmp_path):
    run = empty_run(tmp_path_factory.getbasetemp())
    assert len(QTable.read(chasefil.export_catalog(run, tmp_path / "catalog.fits"))) == 0
    assert csv_rows(chasefil.export_catalog(run, tmp_path / "catalog.csv")) == []
    assert json.loads(chasefil.export_hek(run, tmp_path / "hek.json").read_text())["result"] == []
    assert json.loads(chasefil.export_coco(run, tmp_path / "coco.json").read_text())["annotations"] == []


def test_hek_fields_are_ones_that_sunpy_knows(records):
    hek = resources.files("sunpy") / "net" / "hek"
    known = "".join(path.read_text() for path in (hek / "attrs.py", *(hek / "data").glob("*.json"))).lower()
    unknown = {name for name in records[0] if f'"{name}"' not in known and f"'{name}'" not in known}
    derived_by_the_hek = {f"{frame}_{axis}" for frame in ("hpc", "hgs", "hgc") for axis in "xy"}
    assert unknown - derived_by_the_hek == {"track", "orientation", "follows", "merges_from", "splits_from"}


def test_hek_sizes_are_in_kilometres(records, small_run):
    assert len(records) == len(small_run.catalog)
    km = 729  # in an arcsec, from 1.0056 au
    for record, row in zip(records, small_run.catalog, strict=True):
        assert record["area_raw"] == pytest.approx(row["area"].value * km**2, rel=0.005)
        assert record["area_atdiskcenter"] > record["area_raw"] * 0.99
        assert record["fi_length"] == pytest.approx(row["length"].value * km, rel=0.003)
        spine = points(record["skel_chaincode"])
        assert np.hypot(*np.diff(spine, axis=0).T).sum() == pytest.approx(row["length"].value, rel=0.02)
        assert record["boundbox_c1ll"] < record["event_coord1"] < record["boundbox_c1ur"]


def test_hek_links_lead_back_along_a_track(records):
    by_name = {record["frm_specificid"]: record for record in records}
    pairs = [(by_name[name], record) for record in records for name in record["follows"]]
    assert len(pairs) >= 20
    assert all(old["track"] == new["track"] and old["event_starttime"] < new["event_starttime"] for old, new in pairs)


def test_one_hek_outline_encloses_all_pieces_and_no_hole(sun):
    image = sun.scan(binning=8).image()
    mask = np.zeros(image.data.shape, int)
    mask[250:262, 200:240] = mask[252:260, 250:280] = 1
    mask[254:258, 210:220] = 0
    mask[262:266, 520:524] = 2
    filament, prominence = chasefil.FilamentCatalog.from_mask(mask, image)
    outline = points(_record(filament)["bound_chaincode"])
    rows, columns = np.mgrid[240:270, 190:290].reshape(2, -1)
    sky = image.pixel_to_world(columns * u.pix, (rows + 0.01) * u.pix)
    assert (outline[0] == outline[-1]).all()
    assert (points_in_poly(np.c_[sky.Tx.arcsec, sky.Ty.arcsec], outline) == mask[rows, columns]).all()
    assert _record(prominence)["hgs_y"] is None


def test_coco_masks_lie_on_the_dark_pixels_of_the_picture_as_stored(awkward, tmp_path):
    content = json.loads(chasefil.export_coco(awkward, tmp_path / "coco.json").read_text())
    assert [image["file_name"] for image in content["images"]] == NAMES[:2], "the suspect frame is left out"
    assert (content["info"]["format_version"], "model-labelled" in content["info"]["description"]) == (2, True)
    picture = np.asarray(Image.open(awkward.folder.parent / NAMES[0]))
    labels = awkward.filaments(0).labels.data[::-1]
    for label, annotation in enumerate((one for one in content["annotations"] if one["image_id"] == 0), 1):
        counts, size = annotation["segmentation"]["counts"], annotation["segmentation"]["size"]
        mask = np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(size, order="F")
        left, top, width, height = annotation["bbox"]
        box = np.s_[top : top + height, left : left + width]
        assert (mask == (labels == label)).all()
        assert mask[box].sum() == mask.sum() == annotation["area"]
        assert label > 3 or picture[mask].mean() < 0.85 * np.median(picture[box])
    assert label >= 3


def test_sunpys_own_parser_reads_the_hek_records(records, small_run):
    table = HEKTable._from_search(Table(records[: small_run.frames["filaments"][0]]))
    for row, filament in zip(table, small_run.filaments(0), strict=True):
        spine = filament.spine().coords
        middle = spine[len(spine) // 2]
        assert (row["event_coord"].Tx.arcsec, row["event_coord"].Ty.arcsec) == pytest.approx(
            (middle.Tx.arcsec, middle.Ty.arcsec)
        )
        assert float(row["hpc_boundcc"].Tx.arcsec.max()) == pytest.approx(
            max(one.Tx.arcsec.max() for one in filament.outlines()), abs=1
        )
        assert row["event_starttime"].isot == filament.time.isot


def test_no_export_replaces_a_file_unless_asked_to(small_run, tmp_path):
    stem = small_run.frames["stem"][2]
    exports = {"a.csv": chasefil.export_catalog, "a.json": chasefil.export_hek, "b.json": chasefil.export_coco}
    exports |= {f"masks/{stem}.png": chasefil.export_masks, "page/report.html": chasefil.write_report}
    for name, export in exports.items():
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text("mine")
        target = tmp_path / name.split("/")[0]
        with pytest.raises(chasefil.InputError, match="overwrite=True"):
            export(small_run, target)
        assert path.read_text() == "mine"
        export(small_run, target, overwrite=True)
        assert path.read_bytes() != b"mine"


def test_tracks_export_as_their_run_does(small_run, records, tmp_path):
    tracks = chasefil.FilamentTracker().track(small_run)
    ours, theirs = (
        csv_rows(chasefil.export_catalog(one, tmp_path / f"{n}.csv")) for n, one in enumerate((tracks, small_run))
    )
    for name in ("frame", "track", "latitude", "velocity", "orientation"):
        assert [row[name] for row in ours] == [row[name] for row in theirs]
    assert json.loads(chasefil.export_hek(tracks, tmp_path / "hek.json").read_text())["result"] == records
    assert len(json.loads(chasefil.export_coco(tracks, tmp_path / "coco.json").read_text())["images"]) == 4
    assert (
        "erupted"
        in chasefil.write_report(tracks, tmp_path / "page", progress=False)
        .read_text("utf-8")
        .partition('"rest"')[2][:3000]
    )
    assert len(list((tmp_path / "page" / "pictures").iterdir())) == 4


def test_a_run_describes_its_own_methods(small_run):
    for words in (
        "4 from CHASE",
        "2023-09-16",
        "come with the package",
        "one cloud",
        "10.4 to 20.8",
        "10.0 Mm",
        "overlap",
    ):
        assert words in small_run.methods()


def test_results_show_as_tables_in_a_notebook_and_names_stay_text(small_run, tmp_path_factory):
    for result in (small_run.filaments(0), small_run.tracks, small_run.tracks[1]):
        assert "<th>latitude</th>" in result._repr_html_()
    shown = awkward_run(tmp_path_factory.getbasetemp())._repr_html_()
    assert "&lt;img src=x&gt;" in shown
    assert "<img" not in shown
    assert "<i>" not in shown
