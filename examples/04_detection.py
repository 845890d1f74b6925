"""
Detection
=========

Find the filaments in a real CHASE image with the weights that come with the package. They were trained on this
image among others; :doc:`/validation` says how they do on images that they never saw.
"""

import matplotlib.pyplot as plt

import chasefil
from chasefil.data import sample

image = chasefil.read_image(sample.chase_image("2023-01-19"))
filaments = chasefil.FilamentSegmenter().detect(image)
axes = filaments.plot()
axes.figure.set_size_inches(9, 9)
plt.show()

# %%
# The catalogue runs from the largest filament down.

table = filaments.to_table()["label", "longitude", "latitude", "length", "area", "tilt"]
table.round(1)
print(table[:5])
