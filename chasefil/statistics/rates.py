"""How filaments move over days, by latitude."""

import astropy.units as u
import numpy as np

from chasefil._util.units import quantity_input
from chasefil.geometry.viewpoint import SOLAR_RADIUS
from chasefil.results.run import Run
from chasefil.statistics.charts import Statistic
from chasefil.statistics.cycle import band_edges
from chasefil.statistics.survey import Source, opened

FEWEST_TRACKS = 3
_RATE = u.deg / u.day


def _by_latitude(run: Source, name: str, band: u.Quantity, unit: u.Quantity) -> Statistic:
    source, edges = opened(run), band_edges(band)
    tracks = source.summary if isinstance(source, Run) else source.summary()
    rates, places = tracks[name].to_value(_RATE), np.digitize(tracks["latitude"].value, edges[1:-1])
    rows = []
    for place in np.unique(places):
        chosen = (places == place) & np.isfinite(rates)
        if (count := chosen.sum()) >= FEWEST_TRACKS:
            low, middle, high = np.percentile(rates[chosen], [16, 50, 84])
            # A median scatters a quarter more than a mean.
            rows.append(
                (
                    np.median(tracks["latitude"].value[chosen]),
                    middle,
                    1.25 * (high - low) / 2 / (count - 1) ** 0.5,
                    count,
                )
            )
    latitude, rate, error, count = np.reshape(rows, (-1, 4)).T
    values = {
        "latitude": (latitude * u.deg, "The median of the band's tracks"),
        name: (rate * unit, "The median over them"),
        f"{name}_error": (error * unit, "Its error (1 sigma), from their scatter"),
        "tracks": (count.astype(int), "Their number"),
    }
    return Statistic.of(name, values)


@quantity_input
def rotation_rate(run: Source, band: u.Quantity[u.deg] = 10 * u.deg) -> Statistic:
    """The sidereal rotation rate by latitude, from the tracks that were clear of the limb for 1.5 days or more.

    Positions allow for a height of 14 Mm. Each 7 Mm more would lower the rates by about 0.15° a day.

    Parameters
    ----------
    run : Run, Tracks or path-like
        The results, or their folder.
    band : Quantity
        The width of a band of latitude. Those with under three tracks are left out.

    Returns
    -------
    Statistic
        ``latitude``, ``rotation_rate`` with its error, the number of ``tracks``, and the ``published`` rate of
        filaments, 14.48 − 2.16 sin² latitude (Allen's Astrophysical Quantities, 2000).
    """
    table = _by_latitude(run, "rotation_rate", band, 1 * _RATE)
    table["published"] = (14.48 - 2.16 * np.sin(table["latitude"]) ** 2) * _RATE
    table["published"].info.description = "Of filaments, in Allen's Astrophysical Quantities"
    return table


@quantity_input
def drift(run: Source, band: u.Quantity[u.deg] = 10 * u.deg) -> Statistic:
    """The drift in latitude of single filaments, from the same tracks as `rotation_rate`.

    Parameters
    ----------
    run : Run, Tracks or path-like
        The results, or their folder.
    band : Quantity
        The width of a band of latitude.

    Returns
    -------
    Statistic
        ``latitude``, the ``drift`` to the north in m/s with its error, and the number of ``tracks``.
    """
    return _by_latitude(run, "drift", band, np.radians(SOLAR_RADIUS) / 86400 * u.m / u.s)
