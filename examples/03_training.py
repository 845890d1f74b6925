"""
Training
========

Briefly train a small U-Net on simulated images and their true masks. For a detector to use on real
data, see :doc:`/how_to/retrain`.
"""

import tempfile
from pathlib import Path

import astropy.units as u
import matplotlib.pyplot as plt

import chasefil
from chasefil import Architecture, Augmentation, Recipe
from chasefil.simulation import SimulatedSun

scans = [SimulatedSun(seed).scan() for seed in range(4)]
middle = {"bottom_left": [330, 330] * u.pix, "top_right": [730, 730] * u.pix}
images = [scan.image().submap(**middle) for scan in scans]
labels = [scan.labels[330:731, 330:731] for scan in scans]

# %%
# The third image is held out to choose the checkpoint, and we keep the fourth for a test.

small = Recipe(Architecture(widths=(16, 24, 32)), augmentation=Augmentation(crop=128), batch=4, learning_rate=0.01)
with tempfile.TemporaryDirectory() as folder:
    weights = Path(folder) / "small.safetensors"
    history = chasefil.train(images[:3], labels[:3], weights, preset=small, steps=150, progress=False)
    segmenter = chasefil.FilamentSegmenter(weights)
    print(segmenter.evaluate(images[3:], labels[3:]))
    filaments = segmenter.detect(images[3])

history.plot()
filaments.plot()
plt.show()
