"""
Two clouds, mass, and the Sun as a star
=======================================

In these simulated scans a filament takes off at 35 km/s. Half of it is then given a second cloud that stays behind.
"""

import astropy.units as u
import matplotlib.pyplot as plt
import numpy as np

import chasefil
from chasefil.simulation import SimulatedSun

sun = SimulatedSun(eruption=3 * u.min)
scans = [sun.scan(minutes * u.min, binning=8) for minutes in range(0, 8, 2)]
cubes = [scan.cube() for scan in scans]

erupting, spectra = cubes[-1], cubes[-1].data.astype(float)
rows, columns = np.nonzero(scans[-1].labels == 1)
half = rows[columns > columns.mean()], columns[columns > columns.mean()]
spectra[:, *half] = chasefil.cloud_spectrum(
    erupting.wavelengths, spectra[:, *half].T, 5 * u.km / u.s, 1.0, 160, 0.3 * u.AA
).T
cube = chasefil.HalphaCube(spectra, erupting.wcs, meta=erupting.meta)

fit = chasefil.CloudModel(components=2).fit(cube, scans[-1].labels == 1)
blue, red = fit.components
print(f"Blue: {np.nanmedian(blue.velocity.quantity):.1f}. Red: {np.nanmedian(red.velocity.quantity):.1f}.")
fit.plot_spectrum((half[0][len(half[0]) // 2], half[1][len(half[1]) // 2]))

# %%
# The masses before the eruption. Most of their error comes from the assumed thickness and ionisation.

filaments = chasefil.FilamentCatalog.from_mask(scans[0].labels, cubes[0])
print(filaments.to_table(chasefil.CloudModel().fit(cubes[0], filaments))["area", "mass", "mass_error"])

# %%
# A distant observer would see the eruption as absorption in the blue wing.

chasefil.sun_as_a_star(cubes, filaments[0]).plot()
plt.show()
