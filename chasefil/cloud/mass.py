"""From a cloud's optical depth and Doppler width to its hydrogen and its mass."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

#: Atoms in the second level per cm², for τ₀ w = 1 angstrom: 1 / (√π rₑ f λ²), with H-alpha's f = 0.641.
EXCITED_COLUMN = 7.26e12
#: nₑ over √n₂, in cm⁻³: the Balmer continuum from below ionises the second level (Tsiropoula and Schmieder 1997).
ELECTRONS = 3.2e8
#: Kilograms for each hydrogen atom, with 0.0851 of a helium atom.
ATOM_MASS = 1.6735e-27 * (1 + 0.0851 * 3.97)


class Slab(NamedTuple):
    """What must be assumed of a filament: its thickness in cm and its ionised share of hydrogen, each with its σ."""

    thickness: float = 1e9
    thickness_error: float = 5e8
    ionization: float = 0.64
    ionization_error: float = 0.2

    def column_density(self, values: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Hydrogen atoms and ions per cm² and the error, from a fit's values. Two clouds share the one thickness."""
        total, variance = 0.0, 0.0
        for cloud in ("", "other_")[: 1 + ("other_velocity" in values)]:
            depth, width, depth_error, width_error = (
                np.nan_to_num(values[cloud + name].astype(float), nan=0 if cloud else np.nan)
                for name in ("optical_depth", "doppler_width", "optical_depth_error", "doppler_width_error")
            )
            total += depth * width
            variance += (depth * width_error) ** 2 + (width * depth_error) ** 2
        column = ELECTRONS * np.sqrt(EXCITED_COLUMN * total * self.thickness) / self.ionization
        assumed = (self.thickness_error / self.thickness / 2) ** 2 + (self.ionization_error / self.ionization) ** 2
        return column.astype("f4"), (column * np.sqrt(variance / (4 * total**2 + 1e-12) + assumed)).astype("f4")
