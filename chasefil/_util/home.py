"""Letting sunpy be imported where the home folder is read-only, as in containers and on many clusters."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

import platformdirs


def spare_a_read_only_home() -> None:
    """Give sunpy temporary places for the folders that it insists on making as it is imported.

    Places that the user has named are kept if they can be written, and so is the folder for downloads.
    """
    if _can_write(Path.home()) and _can_write(platformdirs.user_cache_path()):
        return
    temporary = Path(tempfile.mkdtemp(prefix="chasefil-"))
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    if not _can_write(platformdirs.user_cache_path()):
        os.environ["XDG_CACHE_HOME"] = str(temporary)
    settings = Path(os.environ.get("SUNPY_CONFIGDIR") or platformdirs.user_config_path("sunpy", "sunpy"))
    if not (_can_write(settings) and (settings / "sunpyrc").exists()):
        (temporary / "sunpyrc").write_text(f"[downloads]\nremote_data_manager_dir = {temporary}\n")
        os.environ["SUNPY_CONFIGDIR"] = str(temporary)


def _can_write(folder: Path) -> bool:
    """Whether a folder can be written, or made."""
    nearest = next(place for place in (folder, *folder.parents) if os.path.exists(place))  # noqa: PTH110 (never raises)
    return nearest.is_dir() and os.access(nearest, os.W_OK)
