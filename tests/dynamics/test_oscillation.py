import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.time import Time
from drawn import KMS, START, sky_map
from scipy import ndimage, signal

import chasefil

ORBITS = np.r_[0:25, 79:104, 158:183] * 1.2  # minutes
TEXTURE = 100 + 15 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(400, 400)), 2)


def _red(seed):
    """Correlated over ten steps, with unit variance."""
    return signal.lfilter([0.436], [1, -0.9], np.random.default_rng(seed).normal(size=400))[-183:][
        (ORBITS / 1.2).round().astype(int)
    ]


def test_a_damped_wave_is_found_across_gaps_with_true_errors():
    wave = 8 * np.exp(-ORBITS / 120) * np.cos(2 * np.pi * ORBITS / 23 + 1) + 0.01 * ORBITS
    truth = {"period": 23 * u.min, "amplitude": 8 * KMS, "damping_time": 120 * u.min, "phase": 1 * u.rad}
    fits = [chasefil.fit_oscillation(START + ORBITS * u.min, (wave + 0.4 * _red(seed)) * KMS) for seed in range(12)]
    sigmas = np.array(
        [
            [float((getattr(fit, name) - true) / getattr(fit, f"{name}_error")) for name, true in truth.items()]
            for fit in fits
        ]
    )
    assert all(fit.significant for fit in fits)
    assert 0.6 < sigmas.std() < 1.5
    assert fits[0].model(fits[0].times).value == pytest.approx(wave, abs=1)
    assert len(fits[0].plot().lines) == 2


def test_red_noise_is_not_significant():
    chances = [chasefil.fit_oscillation(START + ORBITS * u.min, _red(seed) * KMS).false_alarm for seed in range(40)]
    assert np.mean(np.array(chances) < 0.01) < 0.05
    assert 0.3 < np.median(chances) < 0.7


def test_uneven_unsorted_and_missing_values_and_too_few():
    minutes = np.random.default_rng(1).uniform(0, 300, 900)
    values = np.where(minutes % 7 < 1, np.nan, np.sin(2 * np.pi * minutes / 61))
    assert chasefil.fit_oscillation(START + minutes * u.min, values).period.value == pytest.approx(61, rel=0.005)
    assert not chasefil.fit_oscillation(START + minutes * u.min, np.ones(900)).significant
    with pytest.raises(chasefil.InputError, match="10 different times"):
        chasefil.fit_oscillation(START + minutes[:9] * u.min, np.ones(9))


def _swaying(step, offset, error=(0, 0)):
    """A filament far darker than the chromosphere's structure, on a scene that is carried west."""
    rows, columns = np.indices(TEXTURE.shape)
    cloud = np.exp(-(((rows - 200 - offset) / 7) ** 2) - ((columns - 200) / 110) ** 8) * (1 + 0.3 * np.sin(columns / 4))
    data = ndimage.shift(TEXTURE * (1 - 0.5 * cloud), (error[1], error[0] + 0.184 * step), mode="reflect")
    return sky_map(data, time=START + 72 * step * u.s)


@pytest.mark.parametrize(("jitter", "align"), [(0, True), (5, True), (0, False)])
def test_a_filament_s_own_sway_is_not_taken_for_jitter(jitter, align):
    errors = np.random.default_rng(2).normal(0, jitter, (24, 2)) * (np.arange(24) > 0)[:, None]
    maps = [_swaying(step, 3 * np.sin(2 * np.pi * step / 10), errors[step]) for step in range(24)]
    path = SkyCoord([0, 0] * u.arcsec, [-40, 40] * u.arcsec, frame=maps[0].coordinate_frame)
    wave = chasefil.time_distance(maps, path, align=align).fit_oscillation()
    assert wave.amplitude.to_value(u.arcsec) == pytest.approx(3, rel=0.05)
    assert wave.period.to_value(u.min) == pytest.approx(12, rel=0.01)
    assert wave.significant


def test_flow_gives_the_filament_s_velocity_and_none_beside_it():
    series = chasefil.coalign([_swaying(step, 2 * step) for step in range(3)], np.s_[130:270, 130:270])
    found = chasefil.flow(series)
    west, north = found[1]
    assert np.nanmedian(north.data[68:76]) == pytest.approx(2 * 727 / 72, rel=0.1)
    assert np.nanmedian(abs(west.data[68:76])) < 1
    assert np.nanmedian(abs(north.data[5:30])) < 0.5
    assert (len(found), north.unit) == (2, KMS)
    assert found.plot().collections


@pytest.mark.parametrize("place", [(300, 200), (1000, 100)])
@pytest.mark.parametrize("date", ["2023-12-06", "2023-06-06"])
def test_a_path_keeps_its_place_on_the_sky_for_days(place, date):
    first, later = (sky_map(TEXTURE, center=place, time=Time(date) + days * u.day) for days in (0, 3))
    path = SkyCoord(
        (place[0] + np.array([-50, 50])) * u.arcsec, [place[1]] * 2 * u.arcsec, frame=first.coordinate_frame
    )
    strips = [chasefil.straighten(image, path, 10 * u.arcsec).data for image in (first, later)]
    assert strips[1] == pytest.approx(strips[0], abs=0.01)
