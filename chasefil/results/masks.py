"""A run's masks as pictures that any paint program can correct."""

from pathlib import Path

from PIL import Image

from chasefil._util.files import PathLike, check_absent, file_in, whole_file
from chasefil.results.by_frame import Results
from chasefil.results.run import Run
from chasefil.tracking.tracks import Tracks


def export_masks(run: Run | Tracks, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
    """Write each frame's model-labelled mask as a PNG: white on filaments, with the top row first.

    Correct them, and give the folder to `run` as ``masks`` or to `train` as ``labels``.

    Parameters
    ----------
    run : Run or Tracks
        The results.
    folder : path-like
        Where to write. Each file is named by its frame's ``stem``, which is its input's name.
    overwrite : bool, optional
        Whether to replace masks that are there, which may have been corrected.

    Returns
    -------
    list of pathlib.Path
        The files written.
    """
    results = Results.of(run)
    frames = list(results.by_frame())
    paths = [file_in(Path(folder), f"{stem}.png") for stem in results.frames["stem"][: len(frames)]]
    for path in paths:
        check_absent(path, overwrite)
    for frame, path in zip(frames, paths, strict=True):
        with whole_file(path) as partial:
            Image.fromarray(255 * frame.catalog(preview=False).to_mask()[::-1].astype("u1")).save(partial, "PNG")
    return paths
