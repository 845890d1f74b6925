"""
Cloud inversion
===============

Fit Beckers' cloud model at each pixel of a filament. The scan is simulated, so the true velocity is known.
"""

import matplotlib.pyplot as plt

import chasefil
from chasefil.simulation import SimulatedSun

scan = SimulatedSun().scan(binning=6)
cube = scan.cube()
filaments = chasefil.FilamentSegmenter().detect(cube)
cloud = chasefil.CloudModel().fit(cube, filaments)
filament = filaments[0]
cloud.plot(filament)

# %%
# One pixel's spectrum, half way along the spine, with the background that the filament hides.

spine = filament.spine().coords
cloud.plot_spectrum(spine[len(spine) // 2])

# %%
# Fitted against true velocity. The simulation is built on the same cloud model, so this flatters the fit.

_, axes = plt.subplots(figsize=(5, 5), layout="constrained")
axes.plot(scan.velocity.value.ravel(), cloud.velocity.data.ravel(), ".", markersize=2)
axes.axline((0, 0), slope=1, color="black", linewidth=0.8)
axes.set(xlabel="True velocity (km/s)", ylabel="Fitted velocity (km/s)", aspect="equal")
plt.show()
