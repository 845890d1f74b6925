import subprocess
import sys
import threading
import time

import distributed
import pytest
from astropy.io import fits

import chasefil


@pytest.fixture
def scans(small_run):
    return list(small_run.frames["file"])


def _wait_for_a_frame(folder):
    deadline = time.monotonic() + 90
    while not list(folder.glob("frames/*.fits")):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def _same_results(first, second):
    return all((first / name).read_bytes() == (second / name).read_bytes() for name in ("catalog.ecsv", "events.ecsv"))


def test_a_cluster_that_loses_a_worker_gives_the_serial_catalogue(small_run, scans, tmp_path):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:

        def kill_a_worker():
            _wait_for_a_frame(tmp_path)
            cluster.workers[0].process.process._process.kill()

        killer = threading.Thread(target=kill_a_worker)
        killer.start()
        result = chasefil.run(scans, tmp_path, scheduler=cluster.scheduler_address, report=False, progress=False)
        killer.join()
    assert not result.failures
    assert _same_results(tmp_path, small_run.folder)


def test_a_killed_run_loses_no_frame_and_local_workers_finish_it(small_run, scans, tmp_path):
    command = [sys.executable, "-m", "chasefil", "run", *scans, "--out", tmp_path, "--no-report", "--quiet"]
    with subprocess.Popen(command) as process:
        _wait_for_a_frame(tmp_path)
        process.kill()
    finished = {path: path.stat().st_mtime_ns for path in tmp_path.glob("frames/*.fits")}
    assert all(fits.getdata(path, "LABELS").any() for path in finished)
    subprocess.run([*command, "--workers", "2"], check=True)
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert len(list((tmp_path / "frames").iterdir())) == len(scans)
    assert _same_results(tmp_path, small_run.folder)


def test_one_way_of_spreading_the_work_at_a_time(scans, tmp_path):
    with pytest.raises(chasefil.InputError, match="only one"):
        chasefil.run(scans, tmp_path, workers=2, client=object())
