import gc
import os
from pathlib import Path

import astropy.units as u
import matplotlib
import matplotlib.pyplot as plt
import pytest
from hypothesis import Phase, settings

import chasefil
from chasefil.simulation import SimulatedSun

matplotlib.use("Agg")
# Shrinking a failure would take minutes where each example reads a whole image.
settings.register_profile(
    "seeded", phases=[Phase.explicit, Phase.generate], derandomize=True, deadline=None, max_examples=30, database=None
)
settings.load_profile("seeded")


def pytest_collection_finish():
    """Searching the libraries' own objects for garbage would take a twentieth of the time."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real observations. With CHASEFIL_REQUIRE_DATA set, its absence is a failure."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CHASEFIL_REQUIRE_DATA") else pytest.skip
        stop("needs the real observations in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def sun():
    return SimulatedSun(eruption=3 * u.hour)


@pytest.fixture(scope="session")
def scan(sun):
    """A simulated scan of 2 arcsec pixels, with its truth."""
    return sun.scan(roll=25 * u.deg, offset=(6.3, -4.6))


@pytest.fixture(scope="session")
def scan_file(scan, tmp_path_factory):
    return scan.write(tmp_path_factory.mktemp("scan"))


@pytest.fixture(scope="session")
def small_run(sun, tmp_path_factory):
    """A run over four coarse scans, in which filament 1 moves fast in the third and is gone in the fourth."""
    folder = tmp_path_factory.mktemp("run")
    for hours in (0, 1.5, 3, 4.5):
        sun.scan(hours * u.hour, binning=6).write(folder / "scans")
    return chasefil.run(folder / "scans", folder / "out", report=False, progress=False)
