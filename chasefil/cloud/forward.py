"""The spectrum of a given cloud."""

from collections.abc import Iterable, Sequence

import astropy.units as u
import numpy as np

from chasefil._util.units import H_ALPHA, KM_PER_S, SPEED_OF_LIGHT, quantity_input, value_in
from chasefil.spectra.passband import Passband
from chasefil.spectra.quiet_line import within_channels


@quantity_input
def cloud_spectrum(
    wavelengths: u.Quantity[u.AA],
    background: u.Quantity | np.ndarray,
    velocity: u.Quantity[KM_PER_S],
    optical_depth: u.Quantity | np.ndarray | float,
    source: u.Quantity | np.ndarray | float,
    doppler_width: u.Quantity[u.AA],
    zero_wavelength: u.Quantity[u.AA] = H_ALPHA * u.AA,
    resolution: u.Quantity[u.AA] = 0 * u.AA,
) -> u.Quantity | np.ndarray:
    """Beckers' (1964) cloud: I = I₀ e^(−τ) + S (1 − e^(−τ)), with τ = τ₀ exp(−((λ − λ₀ − vλ₀/c)/w)²).

    Parameters
    ----------
    wavelengths, background
        The channels, and I₀ as observed in them along its last axis.
    velocity, optical_depth, source, doppler_width
        v (positive is redshift), τ₀, S in the background's unit, and w. Arrays give a spectrum for each element.
    zero_wavelength
        λ₀.
    resolution
        The FWHM of a Gaussian instrument profile.

    Returns
    -------
    Quantity or numpy.ndarray

    Examples
    --------
    >>> import astropy.units as u
    >>> from chasefil import cloud_spectrum
    >>> cloud_spectrum([6562.82] * u.AA, [1.0], 0 * u.km / u.s, 1, 0.5, 0.3 * u.AA).round(3)
    array([0.684])
    """
    zero = np.asarray(zero_wavelength.to_value(u.AA), float)
    center = zero * (1 + np.asarray(velocity.to_value(KM_PER_S), float) / SPEED_OF_LIGHT)
    cloud = (center, np.asarray(optical_depth), np.asanyarray(source), np.asarray(doppler_width.to_value(u.AA), float))
    passband = Passband.of(value_in(resolution, u.AA, "resolution"))
    return through_clouds(wavelengths.to_value(u.AA), np.asanyarray(background), [cloud], passband)


def through_clouds(
    wavelengths: np.ndarray, background: np.ndarray, clouds: Sequence[Iterable[np.ndarray]], passband: Passband
) -> np.ndarray:
    """A background as seen through clouds (centre, τ₀, S, w), the last in front; wavelengths in angstrom."""
    detail = within_channels(wavelengths, np.asarray(background), passband) * getattr(background, "unit", 1)
    seen = []
    for point, (shift, weight) in enumerate(zip(*passband, strict=True)):
        light = background + detail[..., point, :]
        for center, depth, source, width in ([value[..., None] for value in cloud] for cloud in clouds):
            thickness = depth * np.exp(-(((wavelengths + shift - center) / width) ** 2))
            light = source + (light - source) * np.exp(-thickness)
        seen.append(weight * light)
    return sum(seen[1:], seen[0])
