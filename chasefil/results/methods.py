"""A paragraph on a run's own methods, for a paper."""

import re
from collections import Counter

from astropy.table import QTable

from chasefil.segmentation.weights_files import NAMED_WEIGHTS, digest_of


def methods_of(frames: QTable, with_cloud: bool) -> str:
    """From the table of frames, whose ``meta`` holds the settings."""
    settings, valid = frames.meta["settings"], frames[frames["status"] == "ok"]
    if not len(valid):
        return "No valid frame has been measured."
    counts = Counter(name or "an unnamed instrument" for name in valid["instrument"].tolist())
    sources = " and ".join(f"{count} from {name}" for name, count in counts.most_common())
    is_own = settings["weights_sha256"] in map(digest_of, NAMED_WEIGHTS.values())
    masked = list(valid["detector"]).count("mask") if "detector" in valid.colnames else 0
    first, last = (time[:10] for time in valid["time"][[0, -1]].isot)
    weights = "the weights that come with the package" if is_own else "weights of our own"
    sentences = [
        f"We analysed H-alpha observations ({sources}) of {first} to {last} with chasefil",
        f"{frames.meta['chasefil_version']}, which builds on the method of Zheng et al. (2024).",
        "Filaments were segmented in the line-centre images, after removal of limb darkening, by a U-Net",
        f"(Ronneberger et al. 2015) with {weights} (SHA-256 {settings['weights_sha256'][:12]}).",
    ]
    if masked:
        sentences.append(f"In {masked} of the frames, masks of our own replaced the network's.")
    if suspect := list(frames["status"]).count("suspect"):
        sentences.append(f"Another {suspect} frame(s) were judged to be spoiled, and left out of the tracks.")
    if with_cloud:
        cloud = settings["cloud_model"]
        inner, outer, unit = (word.rstrip(".") for word in re.sub(r"[][]", " ", cloud["ring"]).split())
        clouds = "one or two clouds" if cloud.get("components") == "2" else "one cloud"
        taken = "averaged over" if cloud["preset"] == "paper" else "interpolated from"
        sentences += [
            f"At each filament pixel of the scans we fitted {clouds} of the model of Beckers (1964). The background,",
            f"whose line defines zero velocity, was {taken} a ring {inner} to {outer} {unit} outside the filament.",
        ]
        if "thickness" in cloud:
            sentences.append(
                f"Masses assume a thickness of {cloud['thickness']} and an ionised fraction of {cloud['ionization']}."
            )
    ways = {
        "overlap": "the overlap of their shapes after differential rotation (Howard et al. 1990)",
        "csrt": "CSRT (Lukežič et al. 2017)",
    }
    return " ".join([*sentences, f"Filaments were followed by {ways[settings['tracker']]}."])
