"""Statistics of a run, from its tables alone. Each call gives a table or a Map, which has a ``plot`` method."""

from chasefil.statistics.charts import Statistic
from chasefil.statistics.cycle import asymmetry, butterfly, distributions
from chasefil.statistics.rates import drift, rotation_rate
from chasefil.statistics.synoptic import synoptic_map

__all__ = ["Statistic", "asymmetry", "butterfly", "distributions", "drift", "rotation_rate", "synoptic_map"]
