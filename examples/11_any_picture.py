"""
An oval disk on a grey sky
==========================

A spectroheliogram is seldom quite round, and a processed picture may have any sky. Here a simulated Sun is stretched by
8 % and its sky is painted grey. The limb still gives the WCS, so the heliographic grid and the filaments lie where they
should.
"""

import astropy.units as u
import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage

import chasefil
from chasefil.simulation import SimulatedSun

original = SimulatedSun().scan().image()
pixels = ndimage.zoom(np.where(original.data > 60, original.data, 300), (1, 1.08), order=1)
image = chasefil.read_image((pixels, {}), date=original.date)
print("Pixels of", u.Quantity(image.scale))

segmenter = chasefil.FilamentSegmenter()
for name, one in (("round", original), ("oval", image)):
    largest = segmenter.detect(one).to_table()[0]
    print(f"{name}: the largest filament is at {largest['longitude']:.1f}, {largest['latitude']:.1f}")

axes = segmenter.detect(image).plot()
image.draw_grid(axes=axes, annotate=False)
plt.show()
