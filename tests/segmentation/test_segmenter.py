import astropy.units as u
import numpy as np
import pytest
from drawn import iou
from scipy import ndimage

import chasefil
from chasefil.simulation import SimulatedSun


@pytest.fixture(scope="module")
def segmenter():
    return chasefil.FilamentSegmenter()


@pytest.fixture(scope="module")
def image(scan):
    return scan.image()


@pytest.fixture(scope="module")
def erupting(sun):
    return sun.scan(3.2 * u.hour)


def _spoiled(image, spoil):
    data = image.data.copy()
    spoil(data)
    return type(image)(data, image.meta)


def test_the_filaments_of_an_image_are_found(segmenter, scan, image):
    catalog = segmenter.detect(image)
    assert iou(catalog.to_mask(), scan.labels > 0) > 0.7
    assert set(scan.labels[catalog.to_mask()]) >= set(range(1, 10))
    assert not catalog.problems
    assert (catalog.to_table()["contrast"][:9] < -0.1).all()


def test_a_cut_out_gives_the_same_filament(segmenter, scan, image):
    rows, columns = np.nonzero(scan.labels == 1)
    left, low, right, top = columns.min() - 40, rows.min() - 40, columns.max() + 40, rows.max() + 40
    catalog = segmenter.detect(image.submap([left, low] * u.pix, top_right=[right, top] * u.pix))
    assert iou(catalog[0].to_mask(), scan.labels[low : top + 1, left : right + 1] == 1) > 0.7
    assert not catalog.problems


def test_a_spotless_sun_gives_an_empty_catalogue(segmenter):
    catalog = segmenter.detect(SimulatedSun(filaments=0).scan(binning=6).cube())
    assert catalog.to_table()["area"].sum() < 500 * u.arcsec**2


def test_the_wings_find_a_filament_that_line_centre_has_lost(segmenter, erupting):
    fast, cube = erupting.labels == 1, erupting.cube()
    assert chasefil.FilamentSegmenter(use_spectra=False).detect(cube).to_mask()[fast].mean() < 0.1
    catalog = segmenter.detect(cube)
    assert catalog.to_mask()[fast].mean() > 0.8
    assert iou(catalog.to_mask(), erupting.labels > 0) > 0.7
    # A user who keeps only the sure filaments must not lose the eruption.
    assert catalog.to_table()["confidence"][np.bincount(catalog.labels.data[fast]).argmax() - 1] > 0.9


def test_the_wings_reject_a_dark_streak_that_is_a_sunspot(segmenter, scan):
    streak = np.roll(scan.labels == 1, 130, axis=0) & (scan.labels == 0)
    whole = scan.cube()
    cube = chasefil.HalphaCube(whole.data * np.where(streak, np.float32(0.65), 1), whole.wcs, meta=whole.meta)
    assert segmenter.detect(cube.line_center()).to_mask()[streak].mean() > 0.5
    assert segmenter.detect(cube).to_mask()[streak | scan.sunspots].mean() < 0.02


ROWS, COLUMNS = np.indices((1056, 1056))
LOSSES = {
    "dropped rows": ((ROWS >= 520) & (ROWS < 526), 0),
    "dropped rows ": (abs(ROWS - 0.5 * COLUMNS - 260) < 2, 0),
    "missing values": ((abs(ROWS - 500) < 60) & (abs(COLUMNS - 600) < 70), np.nan),
    "eclipse": (np.hypot(ROWS - 900, COLUMNS - 1050) < 600, 4),
    "saturation": (np.hypot(ROWS - 500, COLUMNS - 500) < 110, 2000),
}


@pytest.mark.parametrize("cause", LOSSES)
def test_what_is_lost_is_masked_and_makes_the_frame_suspect(cause, segmenter, image):
    lost, value = LOSSES[cause]
    catalog = segmenter.detect(chasefil.read_image(_spoiled(image, lambda data: np.putmask(data, lost, value))))
    assert cause.strip() in catalog.problems[0]
    assert not catalog.to_mask()[lost].any()
    assert catalog.meta["usable_share"] < 0.995
    assert len(catalog) >= 6


@pytest.mark.parametrize("cause", ["cloud", "stripes"])
def test_cloud_and_stripes_make_a_frame_suspect(cause, segmenter, image):
    gain = {
        "cloud": 1 - 0.2 * (1 + np.sin(ROWS / 23) * np.sin(COLUMNS / 31)),
        "stripes": np.random.default_rng(0).normal(1, 0.08, (1056, 1)),
    }[cause]
    catalog = segmenter.detect(_spoiled(image, lambda data: np.multiply(data, gain, out=data)))
    assert cause in catalog.problems[0]
    assert "suspect" in repr(catalog)


def test_an_array_is_refused(segmenter, image):
    with pytest.raises(chasefil.InputError, match="read_image"):
        segmenter.detect(image.data)


@pytest.mark.parametrize("value", [0, np.nan])
def test_dead_channels_in_the_wings_cost_neither_filaments_nor_velocities(value, segmenter, scan):
    whole = scan.cube()
    data = whole.data.astype("f4")
    data[[0, 17, 36]] = value
    cube = chasefil.HalphaCube(data, whole.wcs, meta=whole.meta)
    catalog, inside = segmenter.detect(cube), scan.labels > 0
    assert iou(catalog.to_mask(), inside) > 0.7
    error = abs(chasefil.CloudModel().fit(cube, catalog).velocity.quantity - scan.velocity)[inside & catalog.to_mask()]
    assert np.isfinite(error).mean() > 0.95
    assert np.nanmedian(error.value) < 0.4


def test_a_segmenter_fine_tunes_from_its_own_weights(segmenter, scan, image, tmp_path):
    segmenter.train([image], [scan.labels], tmp_path / "tuned.safetensors", fine_tune=True, steps=2, progress=False)
    tuned = chasefil.FilamentSegmenter(tmp_path / "tuned.safetensors")
    assert tuned.weights_hash != segmenter.weights_hash
    # Two steps from random weights would have learnt nothing.
    assert tuned.evaluate([image], [scan.labels]).table["iou"][0] > 0.7


def test_a_label_map_of_the_right_shape_on_another_wcs_is_refused(segmenter, scan, image):
    shifted = type(image)(scan.labels, {**image.meta, "crpix1": image.meta["crpix1"] + 5})
    with pytest.raises(chasefil.InputError, match="another grid"):
        segmenter.evaluate([image], [shifted])


def test_errors_grow_more_slowly_than_a_filament_and_confidence_with_it(segmenter, image):
    table = segmenter.detect(image).to_table()
    assert table.meta["precision"] in ("float32", "bfloat16")
    share = (table["area_error"] / table["area"]).to_value(u.one)
    assert (np.diff(share) >= 0).all()
    # Real filaments of this size change by about a tenth in a few hours.
    assert 0.03 < share[0] < 0.15
    assert 0.02 < table["length_error"][0] / table["length"][0] < 0.15
    assert table["confidence"][0] > 0.95


def test_the_probabilities_of_other_weights_do_not_sway_the_confidence(segmenter, scan, image):
    """The two specks are of one size, and only the first lies on a filament."""
    y, x = np.unravel_index(ndimage.distance_transform_edt(scan.labels == 1).argmax(), scan.labels.shape)
    specks = np.zeros(scan.labels.shape, int)
    specks[y - 3 : y + 4, x - 3 : x + 4], specks[y + 127 : y + 134, x - 3 : x + 4] = 1, 2
    catalog = chasefil.FilamentCatalog.from_mask(specks, image)
    on, off = segmenter.rate(catalog).to_table()["confidence"]
    assert on > off + 0.3
    on, off = chasefil.FilamentSegmenter("chase").rate(catalog).to_table()["confidence"]
    assert on == pytest.approx(off)


@pytest.mark.parametrize("cut", ["field", "gap"])
def test_a_filament_that_is_cut_off_has_no_errors(cut, segmenter, scan, image):
    middle = int(np.nonzero(scan.labels == 1)[1].mean())
    if cut == "field":
        catalog = segmenter.detect(image.submap([0, 0] * u.pix, top_right=[middle, 1055] * u.pix))
    else:
        catalog = segmenter.detect(_spoiled(image, lambda data: data[:, middle : middle + 9].fill(np.nan)))
    errors = catalog.to_table()["area_error"]
    assert np.isnan(errors[catalog.labels.data[:, middle - 12][scan.labels[:, middle - 12] == 1].max() - 1])
    assert np.isfinite(errors).sum() >= 2


def test_a_filament_in_a_passing_shadow_is_not_reported_gone(segmenter):
    catalogs = []
    for hours in range(0, 12, 2):
        scan = SimulatedSun(filaments=4).scan(hours * u.hour, binning=8)
        rows, columns = np.indices(scan.labels.shape)
        y, x = np.mean(np.nonzero(scan.labels == 2), axis=1)
        shade = 1 - 0.3 * (hours > 4) * np.exp(-((np.hypot(rows - y, columns - x) / 60) ** 6))
        catalogs.append(segmenter.detect(chasefil.read_image((scan.image().data * shade, scan.image().wcs))))
    assert not any(catalog.problems for catalog in catalogs)
    assert not catalogs[-1].to_mask()[scan.labels == 2].any()
    assert not {"disappeared", "formed"} & set(chasefil.FilamentTracker().track(catalogs).events["event"])
