"""A run's filaments under the field names of the Heliophysics Event Knowledgebase (HEK)."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial import KDTree

from chasefil._util.files import PathLike, whole_file
from chasefil._util.units import H_ALPHA
from chasefil.filaments.filament import Filament
from chasefil.geometry.viewpoint import ARCSEC
from chasefil.results.by_frame import stored_frames
from chasefil.results.run import Run

LINKS = ("follows", "merges_from", "splits_from")
#: The fields that are catalogue columns as they stand.
_COLUMNS = {
    "event_coord1": "x",
    "event_coord2": "y",
    "hpc_x": "x",
    "hpc_y": "y",
    "hgs_x": "longitude",
    "hgs_y": "latitude",
    "hgc_x": "carrington_longitude",
    "hgc_y": "latitude",
    "fi_tilt": "tilt",
    "fi_barbsl": "left_barbs",
    "fi_barbsr": "right_barbs",
}
_CONSTANTS = {
    "event_type": "FI",
    "event_coordsys": "UTC-HPC-TOPO",
    "event_coordunit": "arcsec,arcsec",
    "frm_name": "chasefil",
    "frm_humanflag": "F",
    "obs_channelid": "H-alpha",
    "obs_meanwavel": H_ALPHA,
    "obs_wavelunit": "Angstrom",
    "area_unit": "km2",
    "fi_lengthunit": "km",
    "fi_chirality": 0,  # "uncertain": barbs are a poor guide to it
    "chaincodetype": "ordered list",
}


def export_hek(run: Run, path: PathLike) -> Path:
    """Write a record for each filament in each sound frame, as JSON with the HEK's filament (``FI``) field names.

    Parameters
    ----------
    run
        A finished run.
    path
        The file to write. Its ``"result"`` is the list of records. Positions, outlines and spines are in
        helioprojective arcsec, heliographic positions and tilts in degrees, lengths in km and areas in km².

    Returns
    -------
    pathlib.Path
        The file written.
    """
    parents = defaultdict(list)
    for frame, label, link, *earlier in run.links.iterrows("frame", "label", "link", "earlier_frame", "earlier_label"):
        parents[frame, label, link].append(_identifier(*earlier))
    records = [
        _record(filament)
        | {"frm_specificid": _identifier(frame.number, filament.label), "track": frame.tracks[filament.label]}
        | {link: parents.get((frame.number, filament.label, link), []) for link in LINKS}
        for frame in stored_frames(run)
        if frame.sound
        for filament in frame.file.catalog(preview=False)
    ]
    with whole_file(path) as partial, partial.open("w") as file:
        json.dump({**run.frames.meta, "result": records}, file, allow_nan=False)
    return Path(path)


def _identifier(frame: int, label: int) -> str:
    return f"{frame}:{label}"


def _record(filament: Filament) -> dict[str, Any]:
    disk, spine, row = filament.disk, filament.spine(), filament.measurements()
    outline = disk.to_sky(_one_polygon(filament.outline_pixels()))
    skeleton = disk.to_sky(_corners(spine.pixels))
    barbs = disk.to_sky(np.array([barb.pixels for barb in spine.barbs]).reshape(-1, 2, 2))
    numbers = {field: row[column] for field, column in _COLUMNS.items()} | {
        "area_raw": row["area"] * (ARCSEC * disk.viewpoint.distance / 1e3) ** 2,
        "area_atdiskcenter": row["surface_area"] * 1e6,
        "fi_length": row["surface_length"] * 1e3,
        "fi_barbstot": row["left_barbs"] + row["right_barbs"],
        "bound_ccnsteps": len(outline),
        "skel_nsteps": len(skeleton),
    }
    texts = {
        "event_starttime": row["time"],
        "event_endtime": row["time"],
        "obs_instrument": disk.cards.get("INSTRUME", ""),
        "bound_chaincode": _listed(outline),
        "skel_chaincode": _listed(skeleton),
        "hpc_boundcc": "POLYGON(({}))".format(",".join(f"{x:.2f} {y:.2f}" for x, y in outline)),
    }
    for axis, name in enumerate(("c1", "c2")):
        numbers |= {f"boundbox_{name}ll": outline[:, axis].min(), f"boundbox_{name}ur": outline[:, axis].max()}
        numbers |= {f"bound_ccstart{name}": outline[0, axis], f"skel_start{name}": skeleton[0, axis]}
        texts |= {f"fi_barbsstart{name}": _listed(barbs[:, 0, axis]), f"fi_barbsend{name}": _listed(barbs[:, 1, axis])}
    return _CONSTANTS | texts | {field: value if np.isfinite(value) else None for field, value in numbers.items()}


def _listed(values: np.ndarray) -> str:
    return ",".join(f"{value:.2f}" for value in values.ravel())


def _corners(curve: np.ndarray) -> np.ndarray:
    """A curve of pixel positions without the points that lie on its straight stretches."""
    return cv2.approxPolyDP(curve.astype("f4"), 0.2, closed=False)[:, 0].astype(float)


def _one_polygon(outlines: list[np.ndarray]) -> np.ndarray:
    """The HEK has one closed outline for a filament, so pieces and holes are joined by links of no width."""
    polygon, *others = outlines
    for other in others:
        gaps, nearest = KDTree(polygon).query(other)
        start = int(gaps.argmin())
        polygon = np.vstack(
            [polygon[: nearest[start] + 1], other[start:-1], other[: start + 1], polygon[nearest[start] :]]
        )
    return np.vstack([_corners(polygon[:-1]), polygon[:1]])
