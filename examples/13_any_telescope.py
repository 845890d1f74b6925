"""
One Sun, three telescopes
=========================

The same simulated Sun, as it is, blurred, and under uneven light with the shadow of a cloud. The areas agree within
their errors, and the shadow is set aside. :doc:`/background/quality` gives the rules.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage

import chasefil
from chasefil.simulation import SimulatedSun

image = SimulatedSun().scan().image()
rows, columns = np.indices(image.data.shape)
light = (1 - 0.3 * columns / columns.max()) * (1 - 0.25 * np.exp(-((np.hypot(rows - 850, columns - 380) / 70) ** 4)))
versions = {"Plain": image.data, "Blurred": ndimage.gaussian_filter(image.data, 1.5), "Clouded": image.data * light}

segmenter = chasefil.FilamentSegmenter()
figure = plt.figure(figsize=(13, 4.6), layout="constrained")
for place, (name, data) in enumerate(versions.items(), 1):
    version = chasefil.read_image((data, image.wcs))
    filaments = segmenter.detect(version)
    largest = filaments.to_table()[0]
    print(
        f"{name}: {largest['area'].value:.0f} ± {largest['area_error']:.0f}, confidence {largest['confidence']:.2f}; "
        f"{filaments.meta['usable_share']:.0%} of the disk is usable"
    )
    axes = figure.add_subplot(1, 3, place, projection=version)
    version.plot(axes=axes, cmap="gray", title=name)
    filaments.plot(axes)
    if filaments.lost is not None:
        axes.contour(filaments.lost, [0.5], colors="orange")
plt.show()
