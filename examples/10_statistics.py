"""
A paper's figures from a run
============================

Fourteen real CHASE images, spread over eight months, are run into a folder. With a frame a day the same lines give
full maps, and `~chasefil.statistics.rotation_rate` and `~chasefil.statistics.drift` have
tracks to work on.
"""

import tempfile

import matplotlib.pyplot as plt

import chasefil
from chasefil import statistics
from chasefil.data import sample

folder = tempfile.TemporaryDirectory()
run = chasefil.run([sample.chase_image(date) for date in sample.DATES], folder.name, report=False, progress=False)

statistics.butterfly(run).plot()
statistics.asymmetry(run).plot()
statistics.distributions(run).plot()

# %%
# One rotation. Two or three frames see only a part of it.

plt.figure(figsize=(9, 5))
statistics.synoptic_map(run).plot()

# %%
# The hemispheric rule: dextral filaments prevail in the north.

decided = run.catalog[run.catalog["chirality"] != "unknown"]
_, axes = plt.subplots(layout="constrained")
for name in ("dextral", "sinistral"):
    axes.hist(decided["latitude"][decided["chirality"] == name].value, range(-70, 71, 10), histtype="step", label=name)
axes.set(xlabel="Latitude (deg)", ylabel="Filaments")
axes.legend()

# %%
# The prominences of one frame.

run.file(6).prominences().plot()
print(run.prominences[run.prominences["frame"] == 6]["position_angle", "height", "area", "track"])
plt.show()
