"""
Spine and straightening
=======================

Trace the spine of a filament in a real CHASE image, and unroll the image along it.
"""

import matplotlib.pyplot as plt

import chasefil
from chasefil.data import sample
from chasefil.simulation import SimulatedSun

image = chasefil.read_image(sample.chase_image("2023-01-19"))
filament = chasefil.FilamentSegmenter().detect(image)[0]
print(filament.spine(), *filament.spine().barbs, sep="\n")

cutout = chasefil.FilamentCatalog.from_mask(filament.to_mask(), image).plot(names={})
rows, columns = filament.surroundings(30)
cutout.set(xlim=(columns.start, columns.stop), ylim=(rows.start, rows.stop))

filament.straighten(image).plot(name="Intensity (8-bit levels)")

# %%
# Any Map can be straightened. With a velocity Map, here from a simulated scan, these are the paper's six views.

cube = SimulatedSun().scan(binning=6).cube()
filaments = chasefil.FilamentSegmenter().detect(cube)
chasefil.CloudModel().fit(cube, filaments).plot_filament(filaments[0], filaments.image)
plt.show()
