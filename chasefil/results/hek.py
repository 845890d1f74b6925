"""A run's filaments under the field names of the Heliophysics Event Knowledgebase (HEK)."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from chasefil._util.files import PathLike, check_absent, whole_file
from chasefil._util.units import H_ALPHA
from chasefil.filaments.curves import corners, principal_axis
from chasefil.filaments.filament import Filament
from chasefil.geometry.viewpoint import ARCSEC
from chasefil.results.by_frame import Results
from chasefil.results.run import Run
from chasefil.tracking.tracks import Tracks

_TOLERANCE = 0.2  # pixels, so that only the points on straight stretches are dropped
LINKS = ("follows", "merges_from", "splits_from")
_CHIRALITY = {"dextral": 1, "sinistral": -1, "unknown": 0}
_CONSTANTS = {
    "event_type": "FI",
    "event_coordsys": "UTC-HPC-TOPO",
    "event_coord3": None,
    "event_coordunit": "arcsec",
    "frm_name": "chasefil",
    "frm_humanflag": "F",
    "obs_channelid": "H-alpha",
    "obs_meanwavel": H_ALPHA,
    "obs_wavelunit": "Angstrom",
    "area_unit": "km2",
    "fi_lengthunit": "km",
    "chaincodetype": "ordered list",
}


def export_hek(run: Run | Tracks, path: PathLike, *, overwrite: bool = False) -> Path:
    """Write a record for each filament in each valid frame, as JSON with the HEK's filament (``FI``) field names.

    Parameters
    ----------
    run : Run or Tracks
        The results.
    path : path-like
        The file to write. Its ``"result"`` is the list of records. Positions, outlines and spines are in
        helioprojective arcsec, heliographic positions and tilts in degrees, lengths in km and areas in km².
    overwrite : bool, optional
        Whether to replace a file that is there.

    Returns
    -------
    pathlib.Path
        The file written.
    """
    check_absent(path, overwrite)
    results = Results.of(run)
    parents = defaultdict(list)
    for frame, label, link, *earlier in results.links.iterrows(
        "frame", "label", "link", "earlier_frame", "earlier_label"
    ):
        parents[frame, label, link].append(_identifier(*earlier))
    rows = results.catalog.iterrows("frame", "label", "chirality") if "chirality" in results.catalog.colnames else ()
    chirality = {(frame, label): _CHIRALITY[name] for frame, label, name in rows}
    records = [
        _record(filament)
        | {"frm_specificid": _identifier(frame.number, filament.label), "track": frame.tracks[filament.label]}
        | {"orientation": frame.orientation, "fi_chirality": chirality.get((frame.number, filament.label), 0)}
        | {link: parents.get((frame.number, filament.label, link), []) for link in LINKS}
        for frame in results.by_frame()
        if frame.valid
        for filament in frame.catalog(preview=False)
    ]
    with whole_file(path) as partial, partial.open("w") as file:
        json.dump({**results.frames.meta, "result": records}, file, allow_nan=False)
    return Path(path)


def _identifier(frame: int, label: int) -> str:
    return f"{frame}:{label}"


def _record(filament: Filament) -> dict[str, Any]:
    disk, spine, row = filament.disk, filament.spine(), filament.measurements()
    outline = disk.to_sky(_one_polygon(filament.outline_pixels()))
    skeleton = disk.to_sky(corners(spine.pixels, _TOLERANCE))
    barbs = disk.to_sky(np.array([barb.pixels for barb in spine.barbs]).reshape(-1, 2, 2))
    # As the HEK's own detector has them: the middle of the spine, and its length and tilt in the plane of the sky.
    view, along = disk.viewpoint, disk.to_sky(spine.pixels)
    middle, kilometres = along[len(along) // 2], ARCSEC * view.distance / 1e3
    longitude, latitude, _ = map(float, view.to_globe(middle))
    west, north = principal_axis(along)[0]
    numbers = dict(zip(("event_coord1", "event_coord2", "hpc_x", "hpc_y"), [*middle, *middle], strict=True)) | {
        "hgs_x": longitude,
        "hgs_y": latitude,
        "hgc_x": (longitude + view.carrington_offset) % 360,
        "hgc_y": latitude,
        "area_raw": row["area"] * kilometres**2,
        "area_atdiskcenter": row["surface_area"] * 1e6,
        "fi_length": row["length"] * kilometres,
        "fi_tilt": 90 - (90 - np.degrees(np.arctan2(north, west))) % 180,
        "fi_barbsl": row["left_barbs"],
        "fi_barbsr": row["right_barbs"],
        "fi_barbstot": row["left_barbs"] + row["right_barbs"],
        "bound_ccnsteps": len(outline),
        "skel_nsteps": len(skeleton),
    }
    texts = {
        "event_starttime": row["time"],
        "event_endtime": row["time"],
        "obs_instrument": disk.cards.get("INSTRUME", ""),
        "bound_chaincode": _polygon(outline),
        "skel_chaincode": _polygon(skeleton),
        "hpc_boundcc": _polygon(outline),
    }
    for axis, name in enumerate(("c1", "c2")):
        numbers |= {f"boundbox_{name}ll": outline[:, axis].min(), f"boundbox_{name}ur": outline[:, axis].max()}
        numbers |= {f"bound_ccstart{name}": outline[0, axis], f"skel_start{name}": skeleton[0, axis]}
        texts |= {f"fi_barbsstart{name}": _listed(barbs[:, 0, axis]), f"fi_barbsend{name}": _listed(barbs[:, 1, axis])}
    return _CONSTANTS | texts | {field: value if np.isfinite(value) else None for field, value in numbers.items()}


def _polygon(points: np.ndarray) -> str:
    """The one form of a chain code that sunpy's parser reads."""
    return "POLYGON(({}))".format(",".join(f"{x:.2f} {y:.2f}" for x, y in points))


def _listed(values: np.ndarray) -> str:
    return ",".join(f"{value:.2f}" for value in values.ravel())


def _one_polygon(outlines: list[np.ndarray]) -> np.ndarray:
    """The HEK has one closed outline for a filament, so pieces and holes are joined by links of no width."""
    polygon, *others = outlines
    for other in others:
        gaps, nearest = KDTree(polygon).query(other)
        start = int(gaps.argmin())
        polygon = np.vstack(
            [polygon[: nearest[start] + 1], other[start:-1], other[: start + 1], polygon[nearest[start] :]]
        )
    return np.vstack([corners(polygon[:-1], _TOLERANCE), polygon[:1]])
