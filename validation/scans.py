"""Stand-in scans and sequences, each detected with the fold that left its image out."""

import shutil
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

import chasefil
from validation.setting import Setting, run, scored, spread, standin

#: Half of the images, among which is one of each fold.
CHOSEN = (0, 3, 5, 6, 9, 10, 12)
SEQUENCES = {"15 frames, 95 min apart": (15, 95), "8 frames, 12 h apart": (8, 720)}


def scans(setting: Setting) -> Iterator[str]:
    """Both layouts, headers up to 35 px off, and in most a largest filament that moves at 35 km/s."""
    figures = defaultdict(list)
    for count, (image, weights) in enumerate(setting.held_out()[index] for index in CHOSEN):
        folder, speed = setting.work / image.stem, (-35, 35, 0)[count % 3]
        layout, error = ("old", "new")[count % 2], 35 * (count % 4 < 2)
        standin("make_scan", image, folder, "--layout", layout, "--pointing-error", error, "--erupt", speed)
        (path,), truth = folder.glob("*.fits"), folder / "truth"
        true = np.load(truth / f"{image.stem}.npz")["labels"]
        for name, model in (("default", None), ("paper", chasefil.CloudModel(preset="paper"))):
            result = run(path, folder / name, weights=weights, cloud_model=model)
            for key, value in scored("scan", result.folder, truth)[image.stem].items():
                if key != "largest_found" or speed:
                    figures[f"{name}: {key}"].append(value)
        cube = chasefil.read_cube(path)
        labelled, catalog = (
            chasefil.SpectralLabeler().label(cube).data > 0,
            chasefil.FilamentCatalog.from_mask(true, cube),
        )
        figures["labeller: iou"].append((labelled & (true > 0)).sum() / (labelled | (true > 0)).sum())
        masses = catalog.to_table(chasefil.CloudModel().fit(cube, catalog))["mass"].to_value("kg") / 1e11
        figures["median mass of the true pieces, in 1e11 kg"].append(np.nanmedian(masses))
        figures["largest mass"].append(np.nanmax(masses))
        shutil.rmtree(folder)  # 500 MB
    yield from (f"{name} {spread(values, 3)}" for name, values in figures.items())


def sequences(setting: Setting) -> Iterator[str]:
    """Both trackers, on the same detections."""
    for kind, (frames, minutes) in SEQUENCES.items():
        figures = defaultdict(list)
        for image, weights in (setting.held_out()[index] for index in CHOSEN):
            folder = setting.work / image.stem
            standin("make_sequence", image, folder, "--frames", frames, "--minutes", minutes)
            for tracker in ("overlap", "csrt"):
                result = run(
                    sorted(folder.glob("*.fits")), folder / "out", weights=weights, tracker=tracker, overwrite=True
                )
                figures[tracker].append(scored("tracks", result.folder, folder / "truth"))
            shutil.rmtree(folder)
        for tracker, rows in figures.items():
            accuracy, seen, coverage = (
                np.array([row[key] for row in rows]) for key in ("accuracy", "sightings", "coverage")
            )
            yield (
                f"{kind}, {tracker}: accuracy {np.average(accuracy, weights=seen):.1%}, at worst {accuracy.min():.1%}; "
                f"coverage {seen.sum() / (seen / coverage).sum():.0%}, {spread(coverage)}; "
                f"{sum(row['vanishing_reported'] for row in rows):.0f} of {len(rows)} vanishing filaments reported"
            )
