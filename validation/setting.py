"""What every check is given, and the little that they share."""

import json
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import chasefil
from tools.train_shipped_weights import FOLDS


@dataclass(frozen=True)
class Setting:
    """The folder of real data, one for what a check writes, and the one that holds the folds' weights."""

    data: Path
    work: Path
    folds: Path | None

    def files(self, pattern: str) -> list[Path]:
        """Of the data, in order of name. There must be some."""
        if not (found := sorted(self.data.glob(pattern))):
            raise FileNotFoundError(f"there is no {pattern} in {self.data}")
        return found

    def held_out(self, stem: str = "default") -> list[tuple[Path, Path]]:
        """Each CHASE image, with the weights of the fold that left it out."""
        if self.folds is None:
            raise FileNotFoundError("this check needs --folds, the output of tools/train_shipped_weights.py")
        images = self.files("chase/images/*.png")
        return [(image, self.folds / f"{stem}{index % FOLDS}.safetensors") for index, image in enumerate(images)]


def run(inputs: Path | list[Path], out: Path, **options: Any) -> chasefil.Run:
    """Without the report."""
    return chasefil.run(inputs, out, report=False, progress=False, **options)


def standin(script: str, *arguments: object) -> str:
    """Run a stand-in writer or the scorer, in a process that never imports the package."""
    command = [sys.executable, Path(__file__).with_name("standins") / f"{script}.py", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def scored(kind: str, results: Path, truth: Path) -> dict[str, Any]:
    """The scorer's figures."""
    return json.loads(standin("score", kind, results, truth))


def spread(values: Iterable[float], digits: int = 2) -> str:
    """The least, the median and the most."""
    least, median, most = np.percentile(list(values), [0, 50, 100])
    return f"{least:.{digits}f} to {most:.{digits}f} (median {median:.{digits}f})"
