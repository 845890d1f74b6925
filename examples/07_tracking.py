"""
Tracking
========

Follow filaments through three simulated days, and score the result against their true identities.
"""

import astropy.units as u
import matplotlib.pyplot as plt
import numpy as np

import chasefil
from chasefil.simulation import SimulatedSun

sun = SimulatedSun()
scans = [sun.scan(hours * u.hour, binning=6) for hours in range(0, 73, 12)]
segmenter = chasefil.FilamentSegmenter()
catalogs = [segmenter.detect(scan.image()) for scan in scans]
tracks = chasefil.FilamentTracker().track(catalogs)
tracks.plot()

# %%
# One step: the last frame's filaments are carried forward by differential rotation, and matched by overlap.

tracks.plot_step(1)

# %%
# The paper's accuracy is the share of sightings that have the right identity.

true, found = [], []
for frame, (scan, catalog) in enumerate(zip(scans, catalogs, strict=True)):
    for filament in catalog:
        if identity := np.bincount(scan.labels[filament.to_mask()]).argmax():
            true.append(identity)
            found.append(tracks.track_of(frame, filament.label))
chasefil.tracking_accuracy(true, found).plot()
plt.show()
