"""
Statistics of many days
=======================

Latitude against time, tilt and length, from fourteen real CHASE images spread over eight months. The ``catalog`` of a
`~chasefil.Run` over a month of daily frames has the same columns, and plots the same way.
"""

import astropy.units as u
import matplotlib.pyplot as plt
import numpy as np
from astropy.table import vstack

import chasefil
from chasefil.data import sample

segmenter = chasefil.FilamentSegmenter()
images = (chasefil.read_image(sample.chase_image(date)) for date in sample.DATES)
table = vstack([segmenter.detect(image).to_table() for image in images], metadata_conflicts="silent")

# %%
# Projection spoils shapes near the limb, and a short filament has no clear direction.

table = table[~table["near_limb"] & (table["surface_length"] > 30 * u.Mm)]
latitude, tilt, length = table["latitude"].value, table["tilt"].value, table["surface_length"].value

_, axes = plt.subplot_mosaic([["time", "time"], ["tilt", "length"]], figsize=(10, 8), layout="constrained")
axes["time"].scatter(table["time"].datetime, latitude, s=length / 3, alpha=0.5, linewidths=0)
axes["time"].set(ylabel="Latitude (deg)", ylim=(-90, 90), title="Larger dots are longer filaments")
for name, chosen in {"North": latitude > 0, "South": latitude < 0}.items():
    axes["tilt"].hist(tilt[chosen], np.arange(-90, 91, 20), histtype="step", linewidth=1.5, label=name)
axes["tilt"].set(xlabel="Tilt from the equator (deg)", ylabel="Filaments")
axes["tilt"].legend()
axes["length"].hist(length, 20, log=True)
axes["length"].set(xlabel="Length on the surface (Mm)", ylabel="Filaments")
plt.show()
