"""Every plot draws without a warning, and shows what it says."""

import astropy.units as u
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import chasefil
from chasefil._util import plotting
from chasefil.visualization import pictures


@pytest.fixture(scope="module")
def coarse(sun):
    return sun.scan(binning=8, roll=25 * u.deg)


@pytest.fixture(scope="module")
def cube(coarse):
    return coarse.cube()


@pytest.fixture(scope="module")
def catalog(coarse, cube):
    return chasefil.FilamentCatalog.from_mask(coarse.labels, cube)


@pytest.fixture(scope="module")
def cloud(cube, catalog):
    return chasefil.CloudModel().fit(cube, catalog)


@pytest.fixture(scope="module")
def catalogs(sun):
    scans = [sun.scan(hours * u.hour, binning=8) for hours in (0, 1, 2, 5)]
    return [chasefil.FilamentCatalog.from_mask(scan.labels, scan.image()) for scan in scans]


@pytest.fixture(scope="module")
def tracks(catalogs):
    return chasefil.FilamentTracker().track(catalogs)


def drawn(result):
    """The figure, laid out and rendered, with a check that no panel or label covers another."""
    figure = result if isinstance(result, Figure) else result.figure
    figure.canvas.draw()
    boxes = [axes.get_tightbbox(figure.canvas.get_renderer()).padded(-1) for axes in figure.axes]
    assert not any(box.count_overlaps(boxes[:index]) for index, box in enumerate(boxes))
    return figure


def bar_labels(figure):
    return [axes.get_ylabel() for axes in figure.axes if axes.get_label() == "<colorbar>"]


def test_velocity_colours_are_even_about_zero_with_blue_for_blueshift():
    scale = plotting.colour_scale(np.linspace(-30, 5, 1000), u.km / u.s)
    assert scale["norm"].vmin == -scale["norm"].vmax == pytest.approx(-30, abs=0.5)
    red, _, blue, _ = scale["cmap"](scale["norm"](-20))
    assert blue > red


def test_a_catalogue_is_drawn_over_its_image_in_arcsec(catalog):
    axes = catalog.plot()
    drawn(axes)
    assert [one.get_axislabel() for one in axes.coords] == ["Solar X (arcsec)", "Solar Y (arcsec)"]
    assert [text.get_text().strip() for text in axes.texts] == list("123456789")
    assert len(axes.images) == 1
    assert not drawn(catalog[:0].plot()).axes[0].lines


def test_a_filament_lands_in_place_on_another_grid(catalog, catalogs):
    upright = catalogs[0]  # the same Sun, without the roll of 25 degrees
    axes = catalog[0].plot(plt.figure().add_subplot(projection=upright.image))
    drawn(axes)
    outline = axes.lines[0]
    pixels = (outline.get_transform() - axes.transData).transform(outline.get_xydata())
    assert np.allclose(pixels.min(0), upright[0].pixels.min(0), atol=2)
    assert np.allclose(pixels.max(0), upright[0].pixels.max(0), atol=2)


def test_zoomed_axes_fill_their_figure(catalog):
    for axes in (catalog[0].plot(), catalog[0].spine().plot()):
        drawn(axes)
        assert max(axes.get_position().size) > 0.8


def test_cloud_maps_name_their_units(cloud, catalog):
    for figure in (cloud.plot(), cloud.plot(catalog[0])):
        velocity, depth, source, width = bar_labels(drawn(figure))
        assert (velocity, depth) == ("Velocity (km/s)", "Optical depth")
        assert "ct" in source
        assert r"\mathring{A}" in width


@pytest.mark.parametrize("index", [0, 4])
def test_the_six_views_of_a_filament(cloud, catalog, index):
    figure = drawn(cloud.plot_filament(catalog[index], catalog.image))
    titles = [axes.get_title() for axes in figure.axes if axes.get_title()]
    assert titles == ["Outline and background ring", "Velocity", "Skeleton", "Spine and barbs", "Straightened"]
    assert bar_labels(figure) == ["Velocity (km/s)"] * 2


def test_a_fitted_spectrum_is_drawn_with_its_model(cloud, catalog):
    x, y = np.rint(catalog[0].spine().pixels[40]).astype(int)
    axes = cloud.plot_spectrum((y, x))
    drawn(axes)
    observed, background, model = (line.get_ydata() for line in axes.lines)
    assert abs(model - observed).max() < 0.2 * (background - observed).max()


def test_moments_and_strips(cube, catalog, cloud):
    assert bar_labels(drawn(cube.moments(catalog[0]).plot()))[1] == "Velocity (km/s)"
    axes = catalog[0].straighten(cloud.velocity).plot(name="Velocity")
    assert bar_labels(drawn(axes)) == ["Velocity (km/s)"]
    assert axes.get_xlabel() == "Along the path (arcsec)"
    assert axes.get_xlim()[1] == pytest.approx(catalog[0].spine().length.value, rel=0.03)


def test_limb_darkening_falls_from_one_at_disk_centre(cube):
    axes = chasefil.LimbDarkeningModel().fit(cube).plot()
    drawn(axes)
    for line in axes.lines:
        radius, brightness = line.get_xydata().T
        assert brightness[radius.argmin()] == 1
        assert brightness[radius > 0.95].max() < 0.85


def test_chosen_classes_are_red():
    classes = chasefil.SpectralClasses(np.linspace(-1, 1, 5), np.ones((6, 5)), (1, 4), 69, 5.2)
    red = [axes.lines[-1].get_color() == "tab:red" for axes in drawn(classes.plot()).axes]
    assert red == [False, True, False, False, True, False]


def test_tracks_and_their_steps(tracks):
    axes = tracks.plot()
    drawn(axes)
    assert len(axes.texts) == 9
    assert all((np.diff(line.get_xdata()) > 0).all() for line in axes.lines[1:]), "the Sun turns westwards"
    (legend,) = drawn(tracks.plot_step(2)).legends
    assert len(legend.texts) == 3


def test_a_track_through_time(tracks, catalogs):
    track, images = tracks[tracks.track_of(0, 1)], [catalog.image for catalog in catalogs]
    area, _ = drawn(track.plot()).axes
    assert np.allclose(area.lines[0].get_xdata(), [0, 1, 2])
    *panels, bar = drawn(track.plot_cutouts(images)).axes
    assert len({axes.images[0].get_clim() for axes in panels}) == 1
    assert bar.get_ylabel() == "Intensity over its median"
    assert [axes.get_title()[11:16] for axes in panels] == ["04:00", "05:00", "06:00", "09:00"]
    assert [bool(axes.lines) for axes in panels] == [True, True, True, False]
    assert drawn(track.time_distance(images).plot()).axes[0].get_ylabel() == "Along the path (arcsec)"


def test_accuracy_bars():
    axes = chasefil.tracking_accuracy("aaaabbbb", [1, 1, 1, 3, 2, 2, 2, 2]).plot()
    drawn(axes)
    assert [bar.get_height() for bar in axes.patches] == [4, 4, 3, 4]


def test_a_picture_has_north_up_and_west_to_the_right_whatever_the_roll(catalog):
    filament = catalog[3]
    picture = pictures.draw_frame(catalog.image, [pictures.Sketch.of(filament)], {}, 1050).astype(int)
    rows, columns = np.nonzero(picture[..., 2] - picture[..., 0] > 100)
    west, north = 2 * (columns.mean() - 525), 2 * (525 - rows.mean())  # 2100 arcsec over 1050 pixels
    assert np.allclose([west, north], [filament.position.Tx.arcsec, filament.position.Ty.arcsec], atol=12)


def test_a_movie_has_a_picture_for_each_frame(tracks, catalogs, tmp_path):
    images = [catalog.image for catalog in catalogs]
    with Image.open(tracks.save_movie(images, tmp_path / "sun.gif")) as movie:
        assert movie.n_frames == 4
    with pytest.raises(chasefil.InputError, match=r"\.gif"):
        tracks.save_movie(images, tmp_path / "sun.mp4")
