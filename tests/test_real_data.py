"""Checks on the real observations. The long ones are in validation/."""

import astropy.units as u
import cv2
import numpy as np
import pytest
import sunpy.map
from astropy.io import fits
from drawn import REST, cloudy, cube_of, files_in, read_mask, sky_map
from painted import iou
from PIL import Image
from scipy import ndimage, optimize

import chasefil
from chasefil.geometry.limb import fit_limb
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.preprocessing.quality import problems_of


@pytest.fixture(scope="module")
def fiss(shared_data):
    """A raster of a sunspot with dark fibrils, within 2.2 angstrom of line centre."""
    c, p = (fits.getdata(shared_data / "spectra" / f"FISS_20140603_170841_A1_{part}.fts") for part in "cp")
    spectra = (c[..., :20] @ p) * 10 ** c[..., 20:]
    wavelengths = 6562.817 + (np.arange(p.shape[1]) - 259.8487) * 0.01918179
    kept = abs(wavelengths - REST) < 2.2
    return cube_of(spectra[..., kept].T.astype("f4"), wavelengths[kept], scale=0.16, center=(130, -130))


def _is_spoiled(path):
    try:
        return bool(problems_of(FlatImage.of(chasefil.read_image(path))))
    except chasefil.ReadError:
        return True


def test_spoiled_frames_are_caught_and_good_ones_pass(shared_data):
    spoiled, good = (files_in(shared_data, f"gong/{kind}/*")[::5] for kind in ("spoiled", "good"))
    assert [_is_spoiled(path) for path in spoiled + good] == [True] * 5 + [False] * 4


def test_the_gong_limb_lies_at_900_pixels(shared_data):
    for path in files_in(shared_data, "gong/good/*"):
        image = chasefil.read_image(path)
        assert image.meta["ha_limb"] / image.scale[0].value == pytest.approx(900, abs=4)
        assert u.Quantity(image.reference_pixel).value == pytest.approx([1023, 1023], abs=2)


def test_a_squeezed_gong_picture_gives_its_limb_and_not_its_field_stop(shared_data):
    for path in files_in(shared_data, "gong/good/*")[:5:4]:
        squeezed = cv2.resize(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), (2048, 1024), interpolation=cv2.INTER_AREA)
        assert fit_limb(squeezed).ellipse.radius == pytest.approx(900 / np.sqrt(2), abs=4)


def test_chase_pictures_get_the_instruments_plate_scale(shared_data):
    scales = [chasefil.read_image(path).scale[0].value for path in files_in(shared_data, "chase/images/*")]
    assert scales == pytest.approx([2 * 0.5218] * 14, rel=0.003)


def test_files_as_people_have_them_give_filaments_on_the_disk(shared_data):
    segmenter = chasefil.FilamentSegmenter()
    for path in files_in(shared_data, "other/*"):
        catalog = segmenter.detect(chasefil.read_image(path))
        assert not catalog.problems, path.name
        assert catalog[0].area > 1000 * u.arcsec**2, path.name
        assert catalog.to_mask().sum() * catalog.disk.scale**2 < 0.04 * np.pi * 960**2, path.name
    old = chasefil.read_image(shared_data / "other" / "Example_bbso_cleaned.fits.gz")
    assert old.date.isot == "2002-04-30T16:55:55.000"
    assert old.scale[0].value == pytest.approx(952.6 / 420, rel=0.003)  # its header's SOLAR_R


def test_a_gong_fz_file_with_the_real_header(shared_data, tmp_path):
    header = fits.Header.fromtextfile(shared_data / "headers" / "gong_halpha.header")
    data = np.flipud(Image.open(shared_data / "gong" / "good" / "20110205082634Lh.jpeg").convert("L")).astype("i2")
    path = tmp_path / "20240216000002Bh.fits.fz"
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(data, header)]).writeto(path, output_verify="silentfix")
    image = chasefil.read_image(path)
    assert image.date.isot == "2024-02-16T00:00:02.000"
    assert image.scale[0].value == pytest.approx(header["SOLAR-R"] / 900, rel=1e-4)
    assert image.observer_coordinate.lat.deg == pytest.approx(header["SOLAR-B0"], abs=0.05)
    assert image.resample([512, 512] * u.pix).scale[0].value == pytest.approx(4 * image.scale[0].value)
    halved = sunpy.map.Map(data, header).resample([1024, 1024] * u.pix)  # sunpy keeps the old scale for this one
    area = chasefil.FilamentCatalog.from_mask(np.pad(np.ones((10, 10)), 507), halved)[0].area
    assert area.value == pytest.approx(400 * image.scale[0].value ** 2, rel=0.01)


def test_every_labelled_piece_has_a_spine(shared_data):
    for path in files_in(shared_data, "chase/labels/*"):
        pieces, count = ndimage.label(read_mask(path), np.ones((3, 3)))
        catalog = chasefil.FilamentCatalog.from_mask(pieces, sky_map(np.ones(pieces.shape), 1.04))
        lengths = np.array([filament.spine().length.value for filament in catalog])
        assert len(lengths) == count
        assert ((lengths > 0) & (lengths < 2000)).all()


def test_velocities_of_non_lte_spectra(shared_data):
    models = np.load(shared_data / "spectra" / "promweaver_filaments.npz")
    cube = cube_of(models["intensity"].T[:, None, :], REST + models["dlambda_A"])
    fit = chasefil.CloudModel().fit(cube, np.ones((1, 40)), background=models["background"])
    thin = models["tau0"] <= 2
    assert fit.velocity.data[0, thin] == pytest.approx(models["v_kms_redshift_positive"][thin], abs=0.5)


def test_the_papers_preset_finds_scipys_minimum_or_a_better_one(fiss):
    core, wing = (fiss.image_at(offset * u.AA).data for offset in (0, -2))
    outside_the_spot = wing > 0.9 * np.percentile(wing, 80)
    fibrils = outside_the_spot & (core < np.percentile(core[outside_the_spot], 20))
    fibrils &= np.random.default_rng(0).random(core.shape) < 300 / fibrils.sum()
    background = fiss.spectrum(outside_the_spot).data
    fit = chasefil.CloudModel(preset="paper").fit(fiss, fibrils, background=background)
    offsets = fiss.wavelengths.value - np.nanmean(fit.zero_wavelength.data)
    start, bounds = [0, 1, 0.8 * background.min(), 0.5], ([-100, 0, 0, 0.01], [100, 10, np.inf, 3])
    best = [
        optimize.least_squares(
            lambda p, seen=seen: (cloudy(offsets, background, *p) - seen) / background,
            start,
            bounds=bounds,
            x_scale="jac",
        ).cost
        for seen in fiss.data[:, fibrils].T
    ]
    ours = 0.5 * len(offsets) * fit.residual.data[fibrils] ** 2
    assert np.mean(ours <= np.array(best) * 1.001) >= 0.99


def test_the_labeller_separates_real_fibrils_from_the_sunspot(fiss):
    wing, line = fiss.image_at(-2 * u.AA).data, [fiss.image_at(offset * u.AA).data for offset in (-0.5, 0, 0.5)]
    spot = wing < 0.75 * np.percentile(wing, 80)
    mask = chasefil.SpectralLabeler(min_area=2 * u.arcsec**2, closing=0.3 * u.arcsec).label(fiss).data > 0
    assert mask[spot].mean() < 0.02 < mask[~spot].mean()
    # The fibrils carry flows of 20 km/s, so many are dark in one flank rather than at line centre.
    darkest = np.min([image / np.median(image[~spot]) for image in line], axis=0)
    assert darkest[mask].mean() < 0.8 < 0.9 < darkest[~mask & ~spot].mean()


def test_real_mottles_in_the_wings_are_not_taken_for_fast_filaments(fiss):
    with_wings, without = (chasefil.FilamentSegmenter(use_spectra=use).detect(fiss).to_mask() for use in (True, False))
    assert not (with_wings & ~without).any()


def test_long_filaments_keep_their_tracks_and_the_eruption_of_31_august_is_reported(shared_data, tmp_path):
    result = chasefil.run(shared_data / "bbso" / "2012-08-eruption", tmp_path, report=False, progress=False)
    table = result.catalog
    eve = table[(table["frame"] == 4) & (table["x"] < 0) & (table["y"] < 0)]
    longest = eve[eve["length"].argmax()]
    assert longest["track"] in table["track"][table["frame"] == 3]
    (event,) = result.events[(result.events["track"] == longest["track"]) & (result.events["event"] == "disappeared")]
    assert event["time"].isot.startswith("2012-09-01")


def test_a_real_frame_that_was_saved_turned_is_found_and_set_right(shared_data, tmp_path):
    paths = sorted((shared_data / "bbso" / "2012-06-daily").glob("*2012061[0-3]_*"))
    with pytest.warns(chasefil.ChasefilWarning, match="2012-06-12"):
        chasefil.run(paths, tmp_path, report=False, progress=False)
    result = chasefil.Run(tmp_path)
    turns, table = result.frames["turn"], result.catalog
    assert np.flatnonzero(turns.value).tolist() == [2]
    assert [frame.turn for frame in result.tracks.frames] == turns.value.tolist()
    eve = table[table["frame"] == 1]
    largest = eve[eve["area"].argmax()]
    after = table[(table["frame"] == 2) & (table["track"] == largest["track"])]
    assert abs(after["latitude"][0] - largest["latitude"]) < 2 * u.deg
    stated = chasefil.FilamentSegmenter().detect(chasefil.read_image(paths[2])).to_table()
    assert abs(stated["latitude"][stated["label"] == after["label"][0]][0] - largest["latitude"]) > 8 * u.deg


@pytest.fixture(scope="module")
def unseen_frame(shared_data):
    """A BBSO picture from a month that the detector was not trained on, and its filaments."""
    path = shared_data / "bbso/2015-08-pairs/bbso_halph_fl_20150802_172309.jpg"
    return cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), chasefil.FilamentSegmenter().detect(chasefil.read_image(path))


def _area(catalog):
    return catalog.to_mask().sum() * catalog.disk.scale**2


@pytest.mark.parametrize(
    "alter",
    [
        lambda picture: cv2.GaussianBlur(picture, (0, 0), 2.9),
        lambda picture: cv2.addWeighted(picture, 2.5, cv2.GaussianBlur(picture, (0, 0), 3), -1.5, 0),
        lambda picture: cv2.createCLAHE(2, (8, 8)).apply(picture),
        lambda picture: cv2.resize(picture, (512, 512), interpolation=cv2.INTER_AREA),
        lambda picture: cv2.putText(picture.copy(), "AR 12394 AR 12390", (600, 700), 0, 2, (20,), 4),
        lambda picture: cv2.line(picture.copy(), (0, 800), (2047, 860), (90,), 4),
    ],
    ids=["blur", "unsharp", "CLAHE", "512 px", "letters", "line"],
)
def test_an_altered_picture_has_the_same_area_of_filaments(alter, unseen_frame):
    picture, plain = unseen_frame
    altered = chasefil.FilamentSegmenter().detect(chasefil.read_image((alter(picture)[::-1], {}), date=plain.time))
    assert not altered.problems
    assert _area(altered) == pytest.approx(_area(plain), rel=0.1)


@pytest.mark.parametrize("name", ["20110531070514Th", "20110707074514Th"])
def test_sharpening_a_gong_picture_further_keeps_its_area_of_filaments(name, shared_data):
    (path,), segmenter = files_in(shared_data, f"gong/good/{name}.*"), chasefil.FilamentSegmenter()
    plain, picture = segmenter.detect(chasefil.read_image(path)), cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    sharp = cv2.addWeighted(picture, 2, cv2.GaussianBlur(picture, (0, 0), 3), -1, 0)
    altered = segmenter.detect(chasefil.read_image((sharp[::-1], {}), date=plain.time))
    assert _area(altered) == pytest.approx(_area(plain), rel=0.1)


def test_the_enhanced_version_of_an_exposure_has_its_filaments(unseen_frame, shared_data):
    path = shared_data / "enhanced/bbso_halph_fr_20150802_172309.jpg"
    enhanced = chasefil.FilamentSegmenter().detect(chasefil.read_image(path))
    assert not enhanced.problems
    assert iou(enhanced.to_mask(), unseen_frame[1].to_mask()) > 0.8


def test_a_real_clouds_shadow_is_set_aside(shared_data):
    image = chasefil.read_image(shared_data / "bbso/2015-08-pairs/bbso_halph_fl_20150806_175014.jpg")
    catalog = chasefil.FilamentSegmenter().detect(image)
    # It lies south of disk centre, and a little to the east.
    x, y = np.rint(catalog.disk.to_pixels(np.array([-200, -550]))).astype(int)
    assert catalog.lost[y, x]
    assert not catalog.problems
    assert 0.8 < catalog.meta["usable_share"] < 0.97


def test_a_real_filament_under_thin_cloud_is_found(shared_data):
    catalog = chasefil.FilamentSegmenter().detect(chasefil.read_image(*files_in(shared_data, "other/kanz_*")))
    mask = catalog.to_mask()[::-1]
    assert not catalog.problems
    # Points along the wide southern filament, as shares of the picture's height and width.
    for down, across in (0.797, 0.65), (0.785, 0.685), (0.776, 0.71), (0.732, 0.785):
        assert mask[round(down * mask.shape[0]), round(across * mask.shape[1])]


def test_real_frames_of_other_kinds_are_refused(unseen_frame, shared_data):
    segmenter = chasefil.FilamentSegmenter()
    for name in ("jsolex_continuum.png", *(path.name for path in files_in(shared_data, "not-halpha/sldtk*"))):
        with pytest.raises(chasefil.NotHalphaError):
            segmenter.detect(chasefil.read_image(shared_data / "not-halpha" / name, date="2017-03-15T12:00"))
    with pytest.raises(chasefil.InputError, match="negative"):
        segmenter.detect(chasefil.read_image((255 - unseen_frame[0], {}), date=unseen_frame[1].time))
