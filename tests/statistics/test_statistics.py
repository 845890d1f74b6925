"""A made-up Sun whose filaments are known, watched unevenly for two rotations."""

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from drawn import START, sky_map, stroke
from sunpy.coordinates import sun

import chasefil
from chasefil import statistics

SHAPE, SCALE = (330, 330), 6.0
#: The Carrington longitude at the start and the latitude of bars that are 16 degrees long.
BARS = [(longitude, 22) for longitude in range(0, 360, 60)] + [(longitude, -42) for longitude in (30, 150, 270)]
DAYS = np.sort(np.r_[0:20:1.0, 5.1:5.9:0.1, 24:44:1.0])


def _rate(latitude):
    return 14.48 - 2.16 * np.sin(np.radians(latitude)) ** 2


def _frame(day):
    time = START + day * u.day
    image, mask, meridian = sky_map(np.ones(SHAPE), SCALE, time=time), np.zeros(SHAPE, bool), sun.L0(time).deg
    for longitude, latitude in BARS:
        west = (longitude + (_rate(latitude) - 14.1844) * day - meridian + 180) % 360 - 180
        if abs(west) < 72:
            along = west + np.linspace(-8, 8, 60)
            points = SkyCoord(
                along * u.deg, latitude * u.deg, 1.02 * u.R_sun, frame="heliographic_stonyhurst", obstime=time
            )
            mask |= stroke(np.transpose(image.wcs.world_to_pixel(points)), 3 * np.cos(np.radians(west)) ** 0.1, SHAPE)
    return chasefil.FilamentCatalog.from_mask(mask, image)


@pytest.fixture(scope="module")
def tracks():
    return chasefil.FilamentTracker().track(map(_frame, DAYS))


def test_lifetimes_say_what_cut_them_and_returns_are_linked(tracks):
    table = tracks.summary()
    days = {end: (table[f"{end}_seen"] - START).to_value(u.day).round(3) for end in ("first", "last")}
    assert set(table["start_cut"][days["first"] == 0]) == {"series"}
    assert set(table["fate"][days["last"] == 43]) == {"present"}
    whole = table[(table["start_cut"] == "limb") & (table["end_cut"] == "limb")]
    assert len(whole) >= 3
    assert whole["lifetime"].value == pytest.approx(10.5, abs=1.6)
    assert set(whole["fate"]) == {"rotated_out"}
    returns = table[table["returns_from"] > 0]
    earlier = table[np.searchsorted(table["track"], returns["returns_from"])]
    assert len(returns) >= 5
    assert (abs((returns["carrington_longitude"] - earlier["carrington_longitude"]).value + 180) % 360 - 180 < 25).all()
    assert returns["latitude"].value == pytest.approx(earlier["latitude"].value, abs=1)


def test_rotation_and_drift(tracks):
    rates = statistics.rotation_rate(tracks)
    assert rates["latitude"].value == pytest.approx([-42, 22], abs=0.5)
    assert rates["rotation_rate"].value == pytest.approx(_rate(np.array([-42, 22])), abs=0.06)
    assert statistics.drift(tracks)["drift"].to_value(u.m / u.s) == pytest.approx([0, 0], abs=5)


def test_numbers_and_areas_are_those_of_the_whole_sun_whatever_the_cadence(tracks):
    cells = statistics.butterfly(tracks, 50 * u.day, 10 * u.deg)
    number = dict(zip(cells["latitude"].value, cells["number"].value, strict=True))
    assert (number[25], number[-45], number[5]) == pytest.approx((6, 3, 0), rel=0.1)
    (row,) = statistics.asymmetry(tracks, 50 * u.day)
    band = cells[cells["latitude"].value == 25][0]
    assert (row["north"] / (2 * np.pi * (1 * u.R_sun) ** 2 * 0.158)).to_value(u.one) == pytest.approx(
        band["coverage"].value, rel=0.02
    )
    assert 0.1 < row["asymmetry"] < 0.4
    shares = statistics.distributions(tracks)
    assert shares["latitude_share"][shares["latitude"] > 0].sum().value == pytest.approx(2 / 3, abs=0.04)
    assert shares["tilt_share"][abs(shares["tilt"]) < 10 * u.deg].sum().value > 0.99


def test_the_synoptic_map_has_each_filament_at_its_place(tracks):
    chart = statistics.synoptic_map(tracks, 2276)
    time = chart.date
    for longitude, latitude in BARS[:6]:
        moved = longitude + (_rate(latitude) - 14.1844) * (time - START).to_value(u.day)
        for offset, is_dark in ((0, True), (30, False)):
            where = SkyCoord((moved + offset) * u.deg, (latitude + 0.3) * u.deg, frame=chart.coordinate_frame)
            assert (chart.data[chart.wcs.world_to_array_index(where)] > 0.1) == is_dark
    assert np.isnan(chart.data[0]).all()
    with pytest.raises(chasefil.InputError, match="no frame shows rotation 2100"):
        statistics.synoptic_map(tracks, 2100)


@pytest.mark.parametrize("name", ["synoptic_map", "butterfly", "distributions", "asymmetry", "drift", "rotation_rate"])
def test_each_draws_itself_from_a_folder_too(name, small_run, tracks):
    for source in (small_run.folder, tracks):
        drawn = np.ravel(getattr(statistics, name)(source).plot())[0]
        drawn.figure.canvas.draw()
        assert drawn.axes.has_data()


def test_a_run_s_summary_is_that_of_its_tracks(small_run):
    for name in small_run.summary.colnames:
        np.testing.assert_array_equal(small_run.summary[name], small_run.tracks.summary()[name])
    assert sorted(set(small_run.summary["fate"])) == ["erupted", "present"]
