import dataclasses
import gc
import weakref

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from drawn import START, sky_map, stroke
from PIL import Image
from sunpy.sun.models import differential_rotation

import chasefil
from chasefil import FilamentTracker
from chasefil.preprocessing.darkness import Darkness
from chasefil.preprocessing.flat_image import FlatImage

SHAPE = (500, 500)


def frame(hours, *bars, angle=0, error=(0, 0), scale=4.0, **changes):
    """Bars of (first longitude, last longitude, latitude) at the start, turned by sunpy and labelled in order."""
    time = START + hours * u.hour
    image, labels = sky_map(np.ones(SHAPE), scale, time=time, angle=angle), np.zeros(SHAPE, int)
    for number, bar in enumerate(bars, 1):
        if bar is not None:
            turn = differential_rotation(hours * u.hour, bar[2] * u.deg, frame_time="synodic")
            longitudes = np.linspace(*bar[:2], 300) * u.deg + turn
            longitudes = longitudes[abs(longitudes) < 85 * u.deg]
            if len(longitudes):
                points = SkyCoord(longitudes, bar[2] * u.deg, frame="heliographic_stonyhurst", obstime=time)
                labels[stroke(np.transpose(image.wcs.world_to_pixel(points)) + error, 14 / scale, SHAPE)] = number
    labels[0, 0] = 99  # so that a lone bar keeps its number
    catalog = chasefil.FilamentCatalog.from_mask(labels, image)
    return dataclasses.replace(catalog[:-1], **changes)


def shaded(hours, depth, *detected):
    """A frame whose mottled image has bar A at this depth, whether or not A is among the bars detected."""
    true = frame(hours, A)
    contrast = np.random.default_rng(int(60 * hours)).normal(1, 0.04, SHAPE).astype("f4") - depth * true.to_mask()
    flat = FlatImage(contrast, true.disk, contrast.astype("f4"), true.disk.mu() > 0, {}, None, contrast)
    return frame(hours, *detected, darkness=Darkness.of(flat))


A, B, C = (-20, -5, 15), (5, 20, -20), (-35, -22, -35)


def identities(tracks, label):
    table = tracks.to_table()
    return table["track"][table["label"] == label].tolist()


def events(tracks):
    return [
        (str(row["event"]), round((row["time"] - START).to_value(u.hour), 2), row["track"]) for row in tracks.events
    ]


@pytest.mark.parametrize("hours", [[0, 0.02, 0.04], [0, 1.6, 13, 37, 38], [0, 60]], ids=["minutes", "uneven", "days"])
def test_identities_last_at_any_cadence(hours):
    tracks = FilamentTracker().track(frame(hour, A, B, C) for hour in hours)
    assert [identities(tracks, label) for label in (1, 2, 3)] == [[number] * len(hours) for number in (1, 2, 3)]
    assert not events(tracks)
    assert {link for *_, link in tracks.graph.edges(data="link")} == {"follows"}
    assert tracks.graph.number_of_edges() == 3 * (len(hours) - 1)


def test_unsorted_turned_rescaled_and_mispointed_frames_are_linked():
    frames = [
        frame(3, A, B, C, angle=140),
        frame(0, A, B, C),
        frame(4, A, B, C, error=(7, -11)),
        frame(2, A, B, C, scale=5),
    ]
    tracks = FilamentTracker().track(frames)
    assert len(tracks) == 3
    assert tracks.to_table()["frame"][::3].tolist() == [1, 3, 0, 2]


CROWD = [
    (start, start + 7, latitude)
    for start, latitude in ((-50, 12), (-35, -33), (-28, 27), (-15, -8), (-4, 41), (3, 18), (12, -24), (25, 5))
]


def mislabelled(hours, north):
    """A frame of the crowd with north at an angle, whose WCS puts it at the top."""
    labels = frame(hours, *CROWD, angle=-north).labels.data
    return chasefil.FilamentCatalog.from_mask(labels, sky_map(np.ones(SHAPE), 4.0, time=START + hours * u.hour))


@pytest.mark.parametrize(("wrong", "north"), [(2, 15), (0, -90), (4, 180)])
def test_a_frame_whose_north_is_wrong_is_named_and_linked(wrong, north):
    frames = [mislabelled(20 * step, north * (step == wrong)) for step in range(5)]
    with pytest.warns(chasefil.ChasefilWarning, match=frames[wrong].time.isot):
        tracks = FilamentTracker().track(frames)
    turns = [one.turn for one in tracks.frames]
    assert abs((turns.pop(wrong) - north + 180) % 360 - 180) <= 1
    assert not any(turns)
    assert len(tracks) == len(CROWD)
    assert not events(tracks)


def test_a_pointing_jump_is_not_taken_for_a_turn():
    tracks = FilamentTracker().track(frame(hour, *CROWD, error=(12 * (hour == 2), 0)) for hour in range(4))
    assert [one.turn for one in tracks.frames] == [0] * 4
    assert len(tracks) == len(CROWD)


def test_a_filament_is_remembered_across_missed_frames():
    tracks = FilamentTracker().track(frame(hour, None if 2 <= hour <= 4 else A, B) for hour in range(7))
    assert identities(tracks, 1) == [1] * 4
    assert not events(tracks)


def test_a_neighbour_that_drifts_close_and_fades_changes_no_identity():
    latitudes = np.arange(20, 16, -0.35)
    frames = [frame(hour, A, (-20, -5, latitude)) for hour, latitude in enumerate(latitudes)]
    tracks = FilamentTracker().track([*frames, frame(12, A), frame(13, A)])
    assert (set(identities(tracks, 1)), set(identities(tracks, 2))) == ({1}, {2})
    assert events(tracks) == [("disappeared", 12, 2)]


def test_an_event_is_unconfirmed_until_no_frame_can_withdraw_it():
    frames = [frame(6 * step, A if step < 3 else None, B) for step in range(8)]
    states = [FilamentTracker().track(frames[:count]).events["confirmed"].tolist() for count in (3, 4, 7, 8)]
    assert states == [[], [False], [False], [True]]
    assert not events(FilamentTracker().track([*frames[:5], frame(30, A, B)]))


def test_an_event_says_where_and_how_much():
    frames = [frame(hour, A if hour < 3 else (-20, -17, 15)) for hour in range(6)]
    (event,), last = FilamentTracker().track(frames).events, frames[2].to_table()[0]
    assert event["last_seen"].isot == frames[2].time.isot
    part = frame(2, (-17, -5, 15)).to_table()[0]
    for name in ("x", "y", "longitude", "latitude"):
        assert u.isclose(event[name], part[name], rtol=0.03), name
    assert u.isclose(event["area"], last["area"], rtol=0.03)
    assert event["lost_fraction"].value == pytest.approx(1 - 3 / 15, abs=0.03)
    assert 45 < event["position_angle"].to_value(u.deg) < 55  # north-east: at x = -155 and y = 130 arcsec


def test_forming_and_vanishing_are_reported_at_the_first_frame_that_shows_them():
    tracks = FilamentTracker().track(frame(hour, A if hour < 4 else None, B if hour > 1 else None) for hour in range(6))
    assert events(tracks) == [("formed", 2, 2), ("disappeared", 4, 1)]


def test_a_filament_that_leaves_a_remnant_has_still_disappeared():
    tracks = FilamentTracker().track(frame(hour, A if hour < 3 else (-20, -17, 15)) for hour in range(6))
    assert events(tracks) == [("disappeared", 3, 1)]


def test_a_loss_in_many_small_steps_is_one_event_that_ends_with_all_that_went():
    lengths = [15] * 25 + [13, 11, 9, 7, 5, 4] + [3] * 4
    tracks = FilamentTracker().track(frame(step / 10, (-20, length - 20, 15)) for step, length in enumerate(lengths))
    # Six degrees of the bar are the first loss of over 1,000 arcsec².
    assert events(tracks) == [("disappeared", lengths.index(9) / 10, 1)]
    assert tracks.events["lost_fraction"].value[0] == pytest.approx(12 / 15, abs=0.04)


def test_a_filament_that_is_dark_but_undetected_neither_forms_nor_disappears():
    frames = [shaded(hour, 0.3, A) if 3 <= hour < 6 else shaded(hour, 0.15) for hour in range(9)]
    assert not events(FilamentTracker().track(frames))
    blind = FilamentTracker().track(dataclasses.replace(one, darkness=None) for one in frames)
    assert events(blind) == [("formed", 3, 1), ("disappeared", 6, 1)]


def test_a_faint_filament_forms_and_disappears_when_its_darkness_does():
    depths = [0] * 3 + [0.15] * 2 + [0.3] * 3 + [0.15] * 13 + [0] * 19
    frames = (shaded(step / 4, depth, A if depth == 0.3 else None) for step, depth in enumerate(depths))
    assert events(FilamentTracker().track(frames)) == [("formed", 3 / 4, 1), ("disappeared", 21 / 4, 1)]


def test_an_emptied_channel_that_stays_slightly_dark_is_a_disappearance():
    frames = (shaded(hour, 0.4, A) if hour < 3 else shaded(hour, 0.06) for hour in range(6))
    assert events(FilamentTracker().track(frames)) == [("disappeared", 3, 1)]


def test_one_dark_frame_does_not_delay_a_disappearance():
    frames = (shaded(hour, 0.3, A) if hour < 3 else shaded(hour, 0.15 * (hour == 6)) for hour in range(9))
    assert events(FilamentTracker().track(frames)) == [("disappeared", 3, 1)]


def test_the_last_frame_alone_gives_an_unconfirmed_loss():
    tracks = FilamentTracker().track(frame(hour, None if hour == 5 else A) for hour in range(6))
    assert events(tracks) == [("disappeared", 5, 1)]
    assert not tracks.events["confirmed"][0]


@pytest.mark.parametrize("hours", [1, 24])
@pytest.mark.parametrize(("left", "middle"), [([(-30, 0, 15)], 7.5), ([(-30, -15, 15), (0, 15, 15)], -7.5)])
def test_the_loss_of_a_part_has_its_own_place_and_is_no_split(hours, left, middle):
    tracks = FilamentTracker().track(frame(hours * step, *(left if step > 1 else [(-30, 15, 15)])) for step in range(4))
    assert events(tracks) == [("disappeared", 2 * hours, 1)]
    assert tracks.events["longitude"][0].value == pytest.approx(middle + 13.2 * hours / 24, abs=1)
    assert tracks.events["lost_fraction"].value[0] == pytest.approx(1 / 3, abs=0.04)


def test_a_part_that_returns_as_another_goes_does_not_date_that_loss():
    states = [[(-30, 15, 15)]] * 2 + [[(-18, 15, 15)]] + [[(-30, 3, 15)]] * 2
    assert events(FilamentTracker().track(frame(4 * step, *bars) for step, bars in enumerate(states))) == [
        ("disappeared", 12, 1)
    ]


def test_a_filament_that_goes_just_after_it_has_turned_into_view_is_reported():
    tracks = FilamentTracker().track(frame(24 * day, (-82, -72, 10) if day < 2 else None, B) for day in range(4))
    assert events(tracks) == [("disappeared", 48, 1)]


def test_a_filament_that_has_only_strayed_is_not_lost():
    tracks = FilamentTracker().track(frame(24 * day, (-20, -5, 15 if day < 2 else 17.3), B) for day in range(4))
    assert "disappeared" not in tracks.events["event"]


def test_the_limb_is_no_disappearance():
    tracks = FilamentTracker().track(frame(24 * day, (50, 60, 10), (-112, -100, -10)) for day in range(5))
    assert sorted(name for name, *_ in events(tracks)) == ["rotated_in", "rotated_out"]


def test_a_filament_that_is_first_caught_at_the_limb_after_minutes_has_not_rotated_in():
    tracks = FilamentTracker().track(frame(step / 60, A, (-82, -72, 10) if step > 3 else None) for step in range(8))
    assert len(tracks) == 2
    assert events(tracks) == []


def test_a_suspect_frame_a_gap_and_a_lost_region_are_no_disappearance():
    before = [frame(hour, A, B) for hour in range(3)]
    cloudy = FilamentTracker().track([*before, frame(3, None, B, problems=("cloud",))])
    assert identities(cloudy, 2) == [2, 2, 2, 0]
    lost = np.indices(SHAPE)[0] > 250
    for after in (frame(50, None, B), frame(3, None, B, lost=lost)):
        assert not events(FilamentTracker().track([*before, after]))
    assert not events(cloudy)


def test_splits_and_mergers_are_in_the_graph_and_the_events():
    whole, pieces = [(-20, 10, 15)], [(-20, -4, 15), (0, 10, 15)]
    split = FilamentTracker().track(frame(hour, *(whole if hour < 2 else pieces)) for hour in range(4))
    assert events(split) == [("split", 2, 1)]
    assert [split.graph.edges[(1, 1), (2, label)]["link"] for label in (1, 2)] == ["splits_from"] * 2
    assert split[1].to_table()["pieces"].tolist() == [1, 1, 2, 2]
    merged = FilamentTracker().track(frame(hour, *(pieces if hour < 2 else whole)) for hour in range(4))
    assert events(merged) == [("merged", 2, 2)]
    assert merged.events["other_track"][0] == 1
    assert [merged.graph.edges[(1, label), (2, 1)]["link"] for label in (1, 2)] == ["merges_from"] * 2


def test_pieces_whose_gap_flickers_are_recorded_as_one_filament_and_keep_their_numbers():
    whole, pieces = [(-20, 10, 15)], [(-20, -3, 15), (-1, 10, 15)]
    tracks = FilamentTracker().track(frame(hour, *(whole if hour == 2 else pieces)) for hour in range(5))
    assert identities(tracks, 2)[:2] == [2, 2]
    assert events(tracks) == [("same_as", 3, 2)]
    assert tracks.events["other_track"].tolist() == [1]


def test_only_small_pieces_go_without_a_track():
    table = FilamentTracker().track([frame(0, A, (30, 30.5, 0))]).to_table()
    assert table["area"][1] < 216 * u.arcsec**2
    assert table["track"].tolist() == [1, 0]


def test_no_frames_and_empty_frames_give_empty_tables():
    for frames in ([], [frame(0), frame(1)]):
        tracks = FilamentTracker().track(frames)
        assert len(tracks) == len(tracks.to_table()) == len(tracks.events) == 0


def test_no_image_is_kept():
    images = []

    def frames():
        for hour in range(3):
            catalog = frame(hour, A)
            images.append(weakref.ref(catalog.image.data))
            yield catalog

    tracks = FilamentTracker().track(frames())
    gc.collect()
    assert [image() for image in images] == [None] * len(tracks[1].sightings)


def test_csrt_follows_groups_and_survives_thin_boxes_and_the_edge():
    thin, near = (-40, 10, -45), (5, 20, -17.5)
    tracks = FilamentTracker("csrt").track(frame(1.6 * step, thin, B, near, (-84, -70, 0)) for step in range(3))
    found = [set(identities(tracks, label)) for label in (1, 2, 3, 4)]
    assert [len(ones) for ones in found] == [1] * 4
    assert found[1] == found[2] != found[0]


def test_csrt_forgets_after_one_missed_frame():
    assert identities(FilamentTracker("csrt").track([frame(0, A), frame(1), frame(2, A)]), 1) == [1, 2]


def test_an_eruption_needs_the_spectra_to_show_the_motion(small_run):
    (event,) = small_run.events
    history = small_run.tracks[event["track"]].to_table()
    assert (event["event"], event["time"].isot) == ("erupted", "2023-09-16T07:00:00.000")
    assert history["velocity"].value == pytest.approx([0, 0, -35], abs=2)


def test_a_stored_frame_keeps_the_darkness_of_its_filaments(small_run, sun):
    stored = small_run.filaments(0)
    inside = sun.scan(binning=6).labels > 0
    assert np.median(stored.darkness.levels[inside]) >= 2
    assert np.median(stored.darkness.levels[~inside]) == 0
    assert np.array_equal(small_run.file(0).image("DARKNESS").data, stored.darkness.levels)


def test_a_movie_has_a_picture_for_each_frame(small_run, tmp_path):
    with Image.open(small_run.tracks.save_movie((one.image for one in small_run), tmp_path / "disk.gif")) as movie:
        assert movie.n_frames == 4


def test_accuracy_counts_swaps_sharing_and_missing_tracks_as_wrong():
    true = [*"aaaaa", *"bbbb", *"cccc", *"dd"]
    result = chasefil.tracking_accuracy(true, [1, 1, 1, 1, 2, 1, 1, 1, 3, 0, 0, 0, 4, 5, 6])
    assert result.table["right"].tolist() == [4, 1, 1]
    assert result.accuracy == 6 / 13
