"""A frame is judged by what it does to filaments."""

import cv2
import numpy as np
import pytest
from painted import cut_out, painted
from scipy import ndimage
from suns import TIME, View

import chasefil
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.preprocessing.quality import problems_of
from chasefil.preprocessing.recognition import check_looks_like_halpha

ROWS, COLUMNS = np.indices((1056, 1056))


@pytest.fixture(scope="module")
def plain(scan):
    return FlatImage.of(scan.image())


def changed(flat, data):
    return FlatImage.on_disk(data.astype("f4"), flat.disk)


def noise(sigma, seed=0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=ROWS.shape), sigma)
    return field / field.std()


@pytest.mark.parametrize(
    "light",
    [
        1 - 0.25 * COLUMNS / 1056,
        1 - 0.5 * ROWS / 1056,
        1 - 0.4 * (np.hypot(ROWS - 300, COLUMNS - 400) / 800) ** 2,
        1 + 0.15 * np.sin(ROWS / 250) * np.cos(COLUMNS / 300),
    ],
    ids=["gradient", "steep", "sweet spot", "saddle"],
)
def test_uneven_light_is_evened_out_and_is_no_cloud(plain, light):
    flat = changed(plain, plain.data * light)
    assert (problems_of(flat), flat.losses) == ([], {})
    ratio = (flat.relative / plain.relative)[plain.disk.mu() > 0.3]
    assert np.quantile(abs(ratio / np.median(ratio) - 1), 0.95) < 0.015


@pytest.mark.parametrize(
    ("row", "column", "depth"), [(400, 380, 0.2), (750, 800, 0.3), (528, 150, 0.6), (700, 400, 0.9)]
)
def test_a_shadow_is_set_aside_and_the_rest_is_kept(plain, row, column, depth):
    distance = np.hypot(ROWS - row, COLUMNS - column)
    flat = changed(plain, plain.data * (1 - depth * np.exp(-((distance / 80) ** 4))))
    assert not flat.usable[distance < 70].any()
    assert flat.usable[plain.usable & (distance > 150)].all()
    assert problems_of(flat) == []


@pytest.mark.parametrize(("row", "column", "width"), [(400, 380, 60), (700, 650, 75), (528, 800, 70), (300, 600, 65)])
def test_a_thin_cloud_is_evened_out_and_takes_no_filament(plain, row, column, width):
    distance = np.hypot(ROWS - row, COLUMNS - column)
    filament = np.where((abs(ROWS - row) < 10) & (abs(COLUMNS - column) < 90), 0.75, 1)
    cloud = 1 - 0.1 * np.exp(-((distance / width) ** 4))
    clear, clouded = (changed(plain, plain.data * filament * light) for light in (1, cloud))
    assert clouded.light.is_clouded
    assert (problems_of(clouded), clouded.losses) == ([], {})
    assert (clouded.relative / clear.relative)[distance < 30].mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("side", "depth", "width"), [(0, 0.08, 12), (1, 0.3, 4), (2, 0.15, 20), (3, 0.5, 8)])
def test_a_dim_rim_along_the_edge_of_the_picture_is_set_aside(side, depth, width):
    image, truth = painted(1, size=512)
    inwards = np.rot90(np.indices((512, 512))[0], side)
    dimmed = cut_out(image.data * np.interp(inwards, [0, width], [1 - depth, 1]).astype("f4"))
    flat = FlatImage.of(dimmed)
    assert not flat.usable[inwards < width / 2].any()
    assert flat.usable[inwards > width + 8].all()
    assert problems_of(flat) == []
    found = chasefil.FilamentSegmenter().detect(dimmed).to_mask()
    assert not found[inwards < width + 8].any()
    assert found[truth].mean() > 0.75


def test_a_filament_along_the_edge_of_the_picture_is_no_rim():
    data = painted(1, size=512)[0].data.copy()
    data[:10, 100:400] *= 0.75
    assert FlatImage.of(cut_out(data)).usable.all()


def test_a_filament_100_arcsec_wide_is_no_shadow(plain):
    giant = (abs(ROWS - 600 - 0.2 * (COLUMNS - 500)) < 24) & (abs(COLUMNS - 500) < 200)
    assert changed(plain, plain.data * np.where(giant, 0.6, 1)).usable[giant].all()


@pytest.mark.parametrize("sigma", [(15, 15), (8, 60), (30, 30)])
def test_cloud_all_over_the_disk_makes_it_suspect(plain, sigma):
    assert "cloud" in "".join(problems_of(changed(plain, plain.data * (1 + 0.1 * noise(sigma)))))


@pytest.mark.parametrize("kernel", [np.eye(15), np.ones((1, 21)), np.eye(25)[::-1]])
def test_smear_makes_a_frame_suspect(plain, kernel):
    assert problems_of(changed(plain, cv2.filter2D(plain.data, -1, kernel / kernel.sum())))


@pytest.mark.parametrize("sky", [0, 1, 2], ids=["black", "grey", "white"])
@pytest.mark.parametrize("flattened", [False, True])
def test_a_negative_is_refused_and_its_positive_is_not(plain, flattened, sky):
    disk = plain.relative if flattened else plain.data / np.median(plain.data[plain.disk.mu() > 0.9])
    data = np.where(plain.usable, disk, sky)
    check_looks_like_halpha(changed(plain, data))
    with pytest.raises(chasefil.InputError, match="negative"):
        check_looks_like_halpha(changed(plain, 2.1 - data))


@pytest.mark.parametrize("stretch", [1, 5])
def test_white_light_is_refused_whatever_its_contrast(plain, scan, stretch):
    granules = 1 + 0.01 * stretch * noise(0.5)
    data = (0.4 + 0.6 * plain.disk.mu()) * plain.usable * granules * np.where(scan.sunspots, 0.4, 1)
    with pytest.raises(chasefil.NotHalphaError, match="white light"):
        chasefil.FilamentSegmenter().detect(plain.disk.to_map(data.astype("f4")))


def test_a_sun_of_bright_network_is_refused_as_calcium(plain):
    network = np.logaddexp(0, 4 * (noise(2.5) - 1)) / 4 * (1 + 2 * (noise(30, seed=1) > 1.5))
    data = (0.5 + 0.5 * plain.disk.mu()) * plain.usable * (1 + 0.3 * network + 0.02 * noise(1, seed=2))
    with pytest.raises(chasefil.NotHalphaError, match="Ca II"):
        check_looks_like_halpha(changed(plain, data))


def test_a_smooth_disk_with_a_filament_is_halpha(plain, scan):
    data = (0.6 + 0.4 * plain.disk.mu()) * plain.usable * np.where(scan.labels == 1, 0.7, 1) * (1 + 0.005 * noise(0.3))
    catalog = chasefil.FilamentSegmenter().detect(plain.disk.to_map(data.astype("f4")))
    assert catalog.to_mask()[scan.labels == 1].mean() > 0.75


def test_a_run_skips_white_light_and_names_a_negative(tmp_path):
    (tmp_path / "in").mkdir()
    picture = 200 * View().image()
    cv2.imwrite(str(tmp_path / "in/negative_20230916_041620.png"), (255 - picture).astype("u1"))
    white = 200 * (picture > 20) * np.random.default_rng(0).normal(1, 0.006, picture.shape)
    cv2.imwrite(str(tmp_path / "in/white_20230916_051620.png"), white.astype("u1"))
    cv2.imwrite(str(tmp_path / f"in/plain_{TIME[:10]}T061620.png"), picture.astype("u1"))
    frames = chasefil.run(tmp_path / "in", tmp_path / "out", report=False, progress=False).frames
    assert list(frames["status"]) == ["ok", "failed", "skipped"]
    assert "invert it" in frames["reason"][1]


@pytest.mark.parametrize(
    ("angle", "offset", "width", "depth"), [(0, 0, 2, 0.25), (90, -150, 4, 0.4), (33, 200, 3, 0.15)]
)
def test_a_scan_line_is_divided_out_and_the_filaments_under_it_stay(plain, angle, offset, width, depth):
    across = (ROWS - 528) * np.cos(np.radians(angle)) + (COLUMNS - 528) * np.sin(np.radians(angle)) - offset
    flat = changed(plain, plain.data * (1 - depth * np.exp(-((across / width) ** 2))))
    on_line = (abs(across) < width) & (plain.disk.mu() > 0.3)
    assert np.quantile(abs(flat.relative / plain.relative - 1)[on_line], 0.99) < depth / 5
    assert problems_of(flat) == []


def test_a_straight_filament_of_a_solar_radius_is_no_scan_line(plain):
    bar = (abs(ROWS - 600) < 3) & (abs(COLUMNS - 528) < 230)
    flat = changed(plain, plain.data * np.where(bar, 0.6, 1))
    assert np.median((flat.relative / plain.relative)[bar]) == pytest.approx(0.6, abs=0.01)
