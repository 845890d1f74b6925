"""The part of a recipe that says how training images are altered."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Augmentation:
    """How training images are cut and altered. Lengths are in working pixels.

    Parameters
    ----------
    crop
        The side of each sample.
    aimed
        The share of samples centred near a filament or on a dark spot, as against anywhere on the disk. None
        centres every sample on its image.
    turn, turned
        The largest turn in degrees, and the share of samples that are turned. Half of all samples are flipped.
    zoom
        The largest factor by which each axis is stretched or shrunk.
    warp
        The standard deviation of a smooth random displacement.
    pasted
        The share of samples that receive the filaments of another sample.
    spotted
        The share of samples that receive artificial sunspots.
    degraded
        The share of samples that are made to look like another telescope's.
    gapped
        The share of samples that lose a band, as to missing scan lines or the edge of a cut-out.

    Notes
    -----
    ``aimed`` and the last four settings need a view whose second plane is μ.
    """

    crop: int = 256
    aimed: float | None = 0.7
    turn: float = 180.0
    turned: float = 1.0
    zoom: float = 1.2
    warp: float = 2.0
    pasted: float = 0.25
    spotted: float = 0.12
    degraded: float = 0.3
    gapped: float = 0.08
