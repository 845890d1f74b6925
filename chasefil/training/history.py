"""The record of a training run."""

from dataclasses import dataclass
from pathlib import Path

from astropy.table import QTable
from matplotlib.axes import Axes

from chasefil._util import plotting
from chasefil.training.metrics import Scores

__all__ = ["History"]


@dataclass(frozen=True)
class History:
    """What `~chasefil.train` did.

    Attributes
    ----------
    path
        The weights file.
    curves
        A row for each checkpoint: ``step``, ``training_loss``, ``validation_loss`` and ``validation_iou`` (with a
        plain cut at 0.5). The last two are NaN where no image was held out.
    best_step
        The checkpoint whose weights the file holds.
    validation, test
        The file's scores on the held-out images, or None where there were none. The validation images chose the
        checkpoint and the decision rule, so their scores lean high.
    """

    path: Path
    curves: QTable
    best_step: int
    validation: Scores | None
    test: Scores | None

    def __repr__(self) -> str:
        held_out = {"validation": self.validation, "test": self.test}
        figures = [f"{name} IoU {scores.mean['iou']:.3f}" for name, scores in held_out.items() if scores]
        summary = ", ".join(figures) or "no image held out"
        return f"<History: step {self.best_step} of {self.curves['step'][-1]} kept in {self.path}; {summary}>"

    def plot(self, axes: Axes | None = None) -> Axes:
        """Draw the learning curves.

        Parameters
        ----------
        axes : matplotlib.axes.Axes, optional
            By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        axes = plotting.plain_axes(axes)
        axes.plot(self.curves["step"], self.curves["training_loss"], ".-", label="Training")
        if self.validation:
            axes.plot(self.curves["step"], self.curves["validation_loss"], ".-", label="Validation")
        axes.axvline(self.best_step, color="grey", linestyle=":", label="Kept")
        axes.set(xlabel="Step", ylabel="Loss", yscale="log")
        axes.legend()
        return axes
