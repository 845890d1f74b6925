"""
Spectral classes
================

Label filaments by K-means on their spectra, which is how the paper makes its training data. The scan is simulated.
"""

import matplotlib.pyplot as plt

import chasefil
from chasefil.simulation import SimulatedSun

cube = SimulatedSun().scan(binning=6).cube()
classes = chasefil.SpectralLabeler().fit(cube)
classes.plot()

# %%
# The classes in red are dark in the line and ordinary in the wings, so they are taken for filaments. Sunspots are
# dark throughout. ``classes.choose([0, 1])`` would overrule the choice.

mask = classes.label(cube)
chasefil.FilamentCatalog.from_mask(mask, cube).plot()
plt.show()
