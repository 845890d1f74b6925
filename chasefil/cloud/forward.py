"""The spectrum of a given cloud."""

import astropy.units as u
import numpy as np

from chasefil._util.units import H_ALPHA, KM_PER_S, SPEED_OF_LIGHT, quantity_input, value_in

FWHM_PER_SIGMA = 2 * np.sqrt(2 * np.log(2))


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
        The FWHM of a Gaussian instrument profile, which is taken to second order in its width.

    Examples
    --------
    >>> import astropy.units as u
    >>> from chasefil import cloud_spectrum
    >>> cloud_spectrum([6562.82] * u.AA, [1.0], 0 * u.km / u.s, 1, 0.5, 0.3 * u.AA).round(3)
    array([0.684])
    """
    channels = wavelengths.to_value(u.AA)
    zero, width = (np.asarray(value.to_value(u.AA), float)[..., None] for value in (zero_wavelength, doppler_width))
    shift = np.asarray(velocity.to_value(KM_PER_S), float)[..., None] / SPEED_OF_LIGHT
    x = (channels - zero * (1 + shift)) / width
    thickness = np.asarray(optical_depth)[..., None] * np.exp(-(x**2))
    background, source = np.asanyarray(background), np.asanyarray(source)[..., None]
    absorbable = background - source
    if blur := (value_in(resolution, u.AA, "resolution") / FWHM_PER_SIGMA) ** 2:
        slope = 2 * x * thickness / width
        curvature = slope**2 + thickness * (2 - 4 * x**2) / width**2
        absorbable = absorbable + blur * (
            absorbable * curvature / 2 + np.gradient(background, channels, axis=-1) * slope
        )
    return source + absorbable * np.exp(-thickness)
