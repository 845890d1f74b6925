"""
A folder that grows
===================

Simulated images arrive six hours apart, and each is added to the same results folder. When a filament goes, the event
shows at once as unconfirmed, and is confirmed when no later frame could withdraw it. No track changes its number.
"""

import tempfile
from pathlib import Path

import astropy.units as u
import matplotlib.pyplot as plt

import chasefil
from chasefil.simulation import SimulatedSun

sun = SimulatedSun(eruption=8 * u.hour)
with tempfile.TemporaryDirectory() as folder:
    latest = Path(folder, "latest.fits")
    for hours in range(0, 42, 6):
        sun.scan(hours * u.hour, binning=8).image().save(latest, overwrite=True)
        run = chasefil.run(latest, Path(folder, "results"), report=False, progress=False)
        for event in run.new_events:
            state = "confirmed" if event["confirmed"] else "unconfirmed"
            print(f"After {hours} h: track {event['track']} {event['event']} at {event['position_angle']:.0f}, {state}")
    run.tracks.plot()
plt.show()
