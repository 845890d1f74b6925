"""Eruptions of known velocity, drawn on a Sun that turns."""

import astropy.units as u
import av
import numpy as np
import pytest
from drawn import START, sky_map, stroke

import chasefil
from chasefil.simulation import SimulatedSun

SHAPE, SCALE = (420, 420), 2.0
KM = 727.0  # for each arcsec, on 16 September
ARC = np.c_[np.linspace(-90, 90, 200), 25 * np.cos(np.linspace(-1.5, 1.5, 200))]


def _frame(step, shapes, line_of_sight=None, error=0):
    """Curves in arcsec, carried west at 9 arcsec an hour."""
    labels = np.zeros(SHAPE, int)
    for number, points in reversed(list(enumerate(shapes, 1))):
        labels[stroke((points + np.array([0.18 * step, 0]) + error) / SCALE + 210, 14 / SCALE, SHAPE)] = number
    image = sky_map(np.ones(SHAPE), SCALE, time=START + 72 * step * u.s)
    catalog = chasefil.FilamentCatalog.from_mask(labels > 0, image)
    if line_of_sight is None:
        return catalog
    speeds = [line_of_sight * (labels[one.box][one.mask] == 1).any() for one in catalog]
    common = {"velocity_spread": 1, "fitted_share": 1}
    return catalog.with_values([common | {"velocity": one, "fast_share": float(abs(one) > 20)} for one in speeds])


def _steps(tracks):
    return [(row["event"], round((row["time"] - START).sec / 72)) for row in tracks.events]


@pytest.mark.parametrize(
    "velocity", [(0, 28, -10), (28, 10, 0), (10, 10, -27), (60, 80, -40), (-200, 200, -90), (420, 420, -80)]
)
def test_an_eruption_is_one_track_and_one_event_with_its_velocity(velocity):
    *across, towards = velocity
    frames = [
        _frame(
            step,
            [
                ARC + [-100 * np.sign(across[0]), -200] + max(step - 2, 0) * 72 / KM * np.array(across),
                ARC / 2 + [300, -330],
            ],
            towards * (step > 2),
        )
        for step in range(11)
    ]
    tracks = chasefil.FilamentTracker().track(frames)
    assert len(tracks) == 2
    assert _steps(tracks) == [("erupted", 3)]
    motion = tracks[tracks.events["track"][0]].motion()
    found = np.array([motion[f"velocity_{axis}"][4:].value.mean() for axis in ("x", "y", "los")])
    assert np.linalg.norm(found - velocity) < 0.05 * np.linalg.norm(velocity)
    assert motion["speed"][0].value < 2
    assert motion["acceleration"].argmax() in (2, 3)


def test_a_vertical_rise_at_disk_centre_gains_its_height():
    frames = [_frame(step, [ARC - ARC.mean(0)], -50) for step in range(6)]
    motion = chasefil.FilamentTracker().track(frames)[1].motion()
    assert motion["height"].value == pytest.approx(13.9 + 50 * 0.072 * np.arange(6), abs=0.3)
    assert (motion["inclination"] < 3 * u.deg).all()


def test_a_filament_in_flight_passes_in_front_of_a_larger_one():
    still = np.c_[np.linspace(-150, 150, 300), np.linspace(-40, 10, 300)]
    frames = [_frame(step, [ARC / 2 + [0, -200 + 40 * max(step - 1, 0)], still]) for step in range(11)]
    tracks = chasefil.FilamentTracker().track(frames)
    assert _steps(tracks) == [("erupted", 2)]
    assert tracks[tracks.events["track"][0]].centroids()[-1, 1] > 150
    assert len(tracks) == 2


def test_a_part_that_takes_off_is_an_eruption_and_jitter_is_none():
    long = np.c_[np.linspace(-300, 100, 400), np.zeros(400)]
    frames = [_frame(step, [np.add(long[250:], [0, 25 * max(step - 2, 0)]), long[:250]]) for step in range(8)]
    tracks = chasefil.FilamentTracker().track(frames)
    assert _steps(tracks) == [("erupted", 3)]
    assert tracks.events["x"][0].value == pytest.approx(25, abs=10)
    crowd = [ARC / 2 + place for place in ([0, 0], [200, 100], [-200, 150], [100, -200])]
    errors = np.random.default_rng(0).normal(0, 6, (8, 2))
    assert not _steps(chasefil.FilamentTracker().track(_frame(step, crowd, None, errors[step]) for step in range(8)))


def test_a_movie_shows_the_doppler_map_beside_each_cut_out(tmp_path):
    sun = SimulatedSun(eruption=1 * u.min)
    scans = [sun.scan(minutes * u.min, binning=8) for minutes in (0, 2, 4)]
    cubes = [scan.cube() for scan in scans]
    catalogs = [
        chasefil.FilamentCatalog.from_mask(scan.labels, cubes[0].disk.to_map(np.ones(scan.labels.shape)))
        for scan in scans[:1]
    ]
    track = chasefil.Track(7, tuple((catalogs[0][0].on(cube.disk),) for cube in cubes))
    with av.open(track.movie(cubes[::-1], tmp_path / "eruption.mp4")) as movie:
        pictures = [frame.to_ndarray(format="rgb24").astype(int) for frame in movie.decode()]
    blue = [
        np.count_nonzero((one[..., 2] - one[..., 0] > 40)[:, 820:1220] & (one[..., 1] < 110)[:, 820:1220])
        for one in pictures
    ]
    assert blue[0] < 50 < 1000 < blue[1]
    assert len(pictures) == 3
    with pytest.raises(chasefil.InputError, match="exists"):
        track.movie(cubes, tmp_path / "eruption.mp4")


def test_a_filament_that_is_fast_in_the_first_frame_and_gone_in_the_next_has_erupted():
    tracks = chasefil.FilamentTracker().track([_frame(0, [ARC], -40), _frame(80, [], 0)])
    assert _steps(tracks) == [("erupted", 0)]
    assert tracks.events["lost_fraction"].value == pytest.approx([1])
