"""
An oscillation and a flow
=========================

One filament of a simulated image is made to sway by 4″ every 20 minutes, and the sway dies away.
"""

import astropy.units as u
import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage

import chasefil
from chasefil.simulation import SimulatedSun

sun, images = SimulatedSun(), []
for minutes in range(0, 60, 3):
    scan = sun.scan(minutes * u.min, binning=8)
    sway = 4 * np.exp(-minutes / 70) * np.sin(2 * np.pi * minutes / 20) / scan.disk.scale
    scan.layers["depth"] = ndimage.shift(scan.layers["depth"], (sway, 0), order=1)
    images.append(scan.image())

filament = chasefil.FilamentSegmenter().detect(images[0])[0]
middle = filament.spine().coords[len(filament.spine().coords) // 2]
path = middle.spherical_offsets_by([0, 0] * u.arcsec, [-50, 50] * u.arcsec)
slit = chasefil.time_distance(images, path, width=20 * u.arcsec)
wave = slit.fit_oscillation()
wave.plot(slit.plot())
print(f"Damping time: {wave.damping_time:.0f} ± {wave.damping_time_error:.0f}")

# %%
# The same motion as a map, between the first two frames.

chasefil.flow(chasefil.coalign(images[:2], filament)).plot()
plt.show()
