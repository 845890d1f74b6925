"""
Limb darkening
==============

Fit the darkening towards the limb of a real CHASE image, and take it out.
"""

import matplotlib.pyplot as plt

import chasefil
from chasefil.data import sample

image = chasefil.read_image(sample.chase_image("2023-01-19"))
darkening = chasefil.LimbDarkeningModel().fit(image)
flat = darkening.correct(image)

figure = plt.figure(figsize=(11, 5.8), layout="constrained")
for place, (title, shown) in enumerate({"As observed": image, "Flattened": flat}.items(), 1):
    axes = figure.add_subplot(1, 2, place, projection=shown)
    shown.plot(axes=axes, cmap="gray", vmin=0, vmax=1.6 * darkening.coefficients.value.sum(), title=title)

# %%
# The paper fits a quadratic in μ along the equator. The default uses the whole disk, and near the limb, where a
# quadratic is poor, it follows the data.

axes = darkening.plot()
chasefil.LimbDarkeningModel(method="equator").fit(image).plot(axes)
axes.legend(["rings (default)", "equator (the paper's)"])
plt.show()
