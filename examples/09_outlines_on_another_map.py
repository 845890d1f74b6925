"""
Outlines on another instrument's Map
====================================

Outlines and spines are coordinates, so they draw on any sunpy Map, such as an AIA image or a magnetogram of the same
hour. To need no second download, the other Map here is a real CHASE image, reprojected to what a spacecraft 40° to
the west at 0.7 au would see. Its western edge is blank, as that lies behind CHASE's limb.
"""

import astropy.units as u
import matplotlib.pyplot as plt
import sunpy.map
from astropy.coordinates import SkyCoord

import chasefil
from chasefil.data import sample

image = chasefil.read_image(sample.chase_image("2023-01-19"))
filaments = chasefil.FilamentSegmenter().detect(image)

spacecraft = SkyCoord(40 * u.deg, 0 * u.deg, 0.7 * u.au, frame="heliographic_stonyhurst", obstime=image.date)
center = SkyCoord(0 * u.arcsec, 0 * u.arcsec, frame="helioprojective", observer=spacecraft, obstime=image.date)
header = sunpy.map.make_fitswcs_header((900, 900), center, scale=[3.3, 3.3] * u.arcsec / u.pix)
other = image.reproject_to(header)

# %%
# sunpy takes the points to lie on the photosphere. It would draw those behind the limb too, so we leave them out.

axes = plt.figure(figsize=(8, 8), layout="constrained").add_subplot(projection=other)
other.plot(axes=axes, cmap="gray", clip_interval=(0, 99.7) * u.percent, title="From 40° west of the Earth")
other.draw_limb(axes=axes, color="0.5")
for filament in filaments:
    for outline in filament.outlines():
        seen = outline.transform_to(other.coordinate_frame)
        if seen.is_visible().all():
            axes.plot_coord(seen, color="tab:cyan", linewidth=0.8)
plt.show()
