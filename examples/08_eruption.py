"""
An eruption
===========

In these simulated scans, a filament takes off towards us at 35 km/s, and is gone an hour and a half later.
"""

import astropy.units as u
import matplotlib.pyplot as plt

import chasefil
from chasefil.simulation import SimulatedSun

sun = SimulatedSun(eruption=3 * u.hour)
cubes = [sun.scan(hours * u.hour, binning=6).cube() for hours in range(6)]

segmenter, model = chasefil.FilamentSegmenter(), chasefil.CloudModel()
catalogs = []
for cube in cubes:
    filaments = segmenter.detect(cube)
    catalogs.append(filaments.with_cloud(model.fit(cube, filaments)))
tracks = chasefil.FilamentTracker().track(catalogs)
print(tracks.events)

# %%
# Once it moves, its absorption shifts out of line centre, where it all but vanishes. The wings still show it, so
# the detection holds on.

track = tracks[tracks.events["track"][tracks.events["event"] == "erupted"][0]]
track.plot_cutouts(cubes)

# %%
# Its history, and the brightness along a path that crosses it.

track.plot()
track.time_distance(cubes).plot()
plt.show()
