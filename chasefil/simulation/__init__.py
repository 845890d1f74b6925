"""A made-up Sun with known truth, for the demo, the gallery and the tests."""

from chasefil.simulation.scan import SimulatedScan
from chasefil.simulation.sun import SimulatedSun

__all__ = ["SimulatedScan", "SimulatedSun"]
