"""The named sets of training settings: ours and the paper's."""

from dataclasses import dataclass, field

from chasefil.segmentation.augmentation import Augmentation
from chasefil.segmentation.unet import PAPER_ARCHITECTURE, Architecture

__all__ = ["PRESETS", "Recipe"]


@dataclass(frozen=True)
class Recipe:
    """Everything that decides how a network is trained. The defaults are the ``"default"`` preset.

    Parameters
    ----------
    architecture
        The network, unless training starts from existing weights.
    view
        What the network sees: ``"contrast"`` (flattened and normalised, with μ), ``"equalized"`` (that, with each
        octave of detail at a standard strength) or ``"intensity"`` (the image over its mean). Fine-tuning keeps the
        view of its first weights.
    augmentation
        How samples are cut and altered.
    loss
        ``"dice"`` (cross-entropy plus Dice) or ``"focal"``.
    batch
        Samples in each step.
    steps
        The length of training, unless the caller gives one.
    learning_rate, weight_decay
        The optimisers' settings.
    averaged
        Whether the learning rate warms up, and the result is a running mean of the weights.
    tested
        Whether the sixth of every six images is set aside for a test.
    tuned
        Whether the decision rule is chosen on the validation images, as against a plain cut at 0.5.
    altered
        How many copies of each image are made as another telescope would show it: blurred, sharpened, enhanced,
        shrunk, compressed, clouded or lettered. They keep its labels, and give half of the samples.
    muon
        Whether the 3×3 convolutions are trained by Muon (Jordan et al. 2024), which needs far fewer steps. AdamW
        trains all else.
    """

    architecture: Architecture = field(default_factory=Architecture)
    view: str = "equalized"
    augmentation: Augmentation = field(default_factory=Augmentation)
    loss: str = "dice"
    batch: int = 8
    steps: int = 2000
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    averaged: bool = True
    tested: bool = False
    tuned: bool = True
    altered: int = 2
    muon: bool = True


PRESETS = {
    "default": Recipe(),
    # Zheng et al. 2024, and their code where the paper is silent: 500 epochs over 80 images.
    "paper": Recipe(
        architecture=PAPER_ARCHITECTURE,
        view="intensity",
        augmentation=Augmentation(
            crop=2048, aimed=None, turn=45, turned=0.8, zoom=1, warp=0, pasted=0, spotted=0, degraded=0, gapped=0
        ),
        loss="focal",
        batch=1,
        steps=40_000,
        learning_rate=1e-5,
        weight_decay=0,
        averaged=False,
        tested=True,
        tuned=False,
        altered=0,
        muon=False,
    ),
}
