"""A run's masks in the COCO form that instance-segmentation libraries read."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from chasefil._util.files import PathLike, check_absent, whole_file
from chasefil.filaments.filament import Filament
from chasefil.results.by_frame import Results
from chasefil.results.run import Run
from chasefil.tracking.tracks import Tracks


def export_coco(run: Run | Tracks, path: PathLike, *, overwrite: bool = False) -> Path:
    """Write the model-labelled masks of a run's valid frames as COCO annotations, run-length encoded without loss.

    Parameters
    ----------
    run : Run or Tracks
        The results.
    path : path-like
        The JSON file to write. Masks, boxes and areas are in the inputs' pixels with the top row first, which is
        how a PNG or JPEG is stored, and is ``data[::-1]`` of a FITS image.
    overwrite : bool, optional
        Whether to replace a file that is there.

    Returns
    -------
    pathlib.Path
        The file written.
    """
    check_absent(path, overwrite)
    results = Results.of(run)
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for frame in (frame for frame in results.by_frame() if frame.valid):
        catalog = frame.catalog(preview=False)
        (height, width), name = catalog.disk.shape, str(results.frames["file"][frame.number])
        images.append(
            {
                "id": frame.number,
                "file_name": name,
                "width": width,
                "height": height,
                "date_captured": catalog.time.isot,
                "orientation": frame.orientation,
            }
        )
        for filament in catalog:
            identity = {"id": len(annotations) + 1, "image_id": frame.number, "track_id": frame.tracks[filament.label]}
            annotations.append(identity | _annotation(filament))
    content = {
        "info": {"description": "Solar filaments, model-labelled by chasefil", **results.frames.meta},
        "categories": [{"id": 1, "name": "filament"}],
        "images": images,
        "annotations": annotations,
    }
    with whole_file(path) as partial, partial.open("w") as file:
        json.dump(content, file)
    return Path(path)


def _annotation(filament: Filament) -> dict[str, Any]:
    (height, width), (x, y) = filament.disk.shape, filament.pixels.T
    y = height - 1 - y
    # COCO counts down the columns, in turn the pixels outside and inside the mask.
    places = np.sort(x * height + y)
    edges = np.setxor1d(places, places + 1, assume_unique=True)
    counts = np.diff(np.r_[0, edges, height * width])
    return {
        "category_id": 1,
        "iscrowd": 0,
        "area": len(places),
        "bbox": np.array([x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1]).tolist(),
        "segmentation": {"size": [height, width], "counts": counts.tolist()},
    }
