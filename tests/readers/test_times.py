import numpy as np
import pytest
from astropy.io import fits
from PIL import Image
from suns import View

import chasefil
from chasefil._util.times import given_time, time_in_header
from chasefil.readers.observations import Given, observation_time


def _time_of(name, header=None, **given):
    return observation_time(header or {}, name, Given(**given)).isot


@pytest.mark.parametrize(
    "name",
    ["20110109104734Ch.jpeg", "bbso_fl_20110109_104734.jpg", "RSM2011_01_09T10_47_34_HA.fits", "20110109.104734.png",
     "cam 2 2011-01-09 10.47.34 (1).png", "20110109T104734123Z.png", "sun_20110109_184734+0800.png",
     "20110109T054734-0500.png", "20110109_184734_UTC+8.png", "20110109_104734-0001.png", "20110109_104734_2048.png",
     "Screenshot 2011-01-09 at 10.47.34.png"],
)  # fmt: skip
def test_times_in_names(name):
    assert _time_of(name) == "2011-01-09T10:47:34.000"


@pytest.mark.parametrize(
    "name", ["20110109T1047.png", "20110109_1047UT.png", "2011-01-09 10h47.png", "2011-01-09-1047_0-Sun.png"]
)
def test_hours_and_minutes_that_are_marked_as_a_time(name):
    assert _time_of(name) == "2011-01-09T10:47:00.000"


@pytest.mark.parametrize(
    "name",
    ["sun_20120601_2048.jpg", "sun_20120601_1024.jpg", "sun_20120601_0512px.jpg", "sun_20120601_0001.jpg",
     "sun_20120601_2048_16bit.png", "sun_20120601_1024x1024.png", "201206010001.png", "2012-06-01_10_20.png",
     "20120601_104734_CST.png", "2012-06-01 at 03.47.34 PM.png", "20120601_104734-0500.png", "20120601_104799.png",
     "20120601_104734_to_20120601_114734.png", "FHa0020121103040422f.jpg", "20120601_2048_01.png"],
)  # fmt: skip
def test_what_could_be_something_else_is_no_time(name):
    with pytest.raises(chasefil.InputError, match="--time-pattern"):
        _time_of(name)
    assert _time_of(name, date="2012-06-01T09:00") == "2012-06-01T09:00:00.000"


@pytest.mark.parametrize(
    ("name", "pattern"),
    [("FHa0020121103040400f.jpg", "%Y%m%d%H%M%S"), ("FHa1920121103040400f.jpg", "%Y%m%d%H%M%Sf"),
     ("03.11.12 (sun) 0404.png", "%d.%m.%y*%H%M"), ("2012-308_1204+0800.png", "%Y-%j_%H%M%z")],
)  # fmt: skip
def test_a_pattern_reads_the_other_names(name, pattern):
    assert _time_of(name, time_pattern=pattern) == "2012-11-03T04:04:00.000"


@pytest.mark.parametrize(
    ("pattern", "cause"), [("%Y%m%d%H%M%S", "could mean"), ("%Y%m%d", "needs the date, %H"), ("%Y%m%d_%H%M", "not fit")]
)
def test_a_pattern_that_settles_nothing_is_refused(pattern, cause):
    with pytest.raises(chasefil.InputError, match=cause):
        _time_of("FHa1920121103040400f.jpg", time_pattern=pattern)


@pytest.mark.parametrize(
    "text",
    ["2023-09-16T12:16:00+08:00", " 2023/09/16 04:16 UT", "2023-09-16T04:16:00Z", "202309160416", "20230916_0416",
     "2023-09-16T04-16-00", "16-Sep-2023 04:16:00", "2023.09.16_04:16:37_TAI", "2023-09-16 00:16 -0400",
     "2023-9-16 4:16"],
)  # fmt: skip
def test_times_as_users_type_them(text):
    assert given_time(text).isot == "2023-09-16T04:16:00.000"


@pytest.mark.parametrize(
    "text",
    ["01/02/2024", "yesterday", "2023-13-45T00:00", "", "now", "2023091604", "2023-09-16T04", "2023-09-16 416",
     "2023-09-16 04:16 PM", "2023-09-16 04:16 CST", "2023-09-16T04:16.5", "2023916"],
)  # fmt: skip
def test_an_ambiguous_time_is_refused(text):
    with pytest.raises(chasefil.InputError, match="write it as"):
        given_time(text)


@pytest.mark.parametrize(
    "header",
    [
        {"DATE-OBS": "04/11/98", "TIME-OBS": "06:00:00"},
        {"MJD-OBS": 51121.25},
        {"DATE-OBS": "1998-11-04", "MJD-OBS": 51121.25},
        {"DATE-OBS": "1998-11-04T06:00:12", "TIMESYS": "GPS"},
        {"DATE-OBS": "1998-11-04T06:01:03.184", "TIMESYS": "TT"},
        {"DATE-OBS": "Wednesday", "DATE_OBS": "1998-11-04T06:00:00.000Z"},
        {"DATE-BEG": "1998-11-04T06:00:00", "DATE-AVG": "1998-11-04T06:00:30"},
    ],
)
def test_times_in_headers(header):
    assert time_in_header(header).isot == "1998-11-04T06:00:00.000"


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ({"DATE-OBS": "8 May, about ten"}, "not a time"),
        ({"DATE-OBS": "08/05/24", "TIME-OBS": "10:39:10"}, "ambiguous"),
        ({"DATE-OBS": "2024-05-07"}, "gives the day 2024-05-07"),
    ],
)
def test_a_name_does_not_stand_in_for_a_header_that_says_otherwise(header, cause):
    with pytest.raises(chasefil.InputError, match=cause):
        _time_of("sun_20240508_123910.fits", header)


def test_a_runs_date_goes_to_the_one_input_without_a_time(tmp_path):
    pixels = (View().image() * 150).astype("u1")
    Image.fromarray(pixels).save(tmp_path / "sun_20120601_2048.png")
    fits.writeto(tmp_path / "dated.fits", pixels, fits.Header({"DATE-OBS": "2012-06-02T10:00:00"}))
    options = {"date": "2012-06-01T09:00", "report": False, "progress": False}
    result = chasefil.run(tmp_path, tmp_path / "out", **options)
    assert np.array_equal(result.frames["time"].isot, ["2012-06-01T09:00:00.000", "2012-06-02T10:00:00.000"])
    Image.fromarray(pixels).save(tmp_path / "another.png")
    with pytest.raises(chasefil.InputError, match="one date cannot serve 2 inputs"):
        chasefil.run(tmp_path, tmp_path / "out", **options)
