import os
import shutil
import subprocess
import sys
from pathlib import Path

import chasefil


def test_a_scan_is_measured_where_no_cache_or_home_can_be_written(sun, tmp_path):
    """A file stands where each folder would be made, which stops even the superuser."""
    package = tmp_path / "install" / "chasefil"
    shutil.copytree(Path(chasefil.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    (tmp_path / "file").touch()
    own_folders = ("XDG_", "NUMBA_", "SUNPY_", "MPL")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(own_folders)}
    environment["HOME"] = str(tmp_path / "file" / "home")
    command = [sys.executable, "-m", "chasefil", "run", sun.scan(binning=8).write(tmp_path), "--out", tmp_path / "out"]
    result = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert len(chasefil.Run(tmp_path / "out").catalog["velocity"]) > 5
