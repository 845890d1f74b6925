"""The columns of a catalogue: their names, units and meanings."""

import astropy.units as u
from astropy.time import Time

from chasefil._util.columns import Heading
from chasefil._util.units import KM_PER_S

LABEL: dict[str, Heading] = {"label": Heading("The filament's value in the frame's label image", kind=int)}
SHAPE_COLUMNS: dict[str, Heading] = {
    "x": Heading("Helioprojective longitude of the centroid, positive to the west", u.arcsec),
    "y": Heading("Helioprojective latitude of the centroid, positive to the north", u.arcsec),
    "length": Heading("Length of the spine on the sky, tip to tip", u.arcsec),
    "area": Heading("Area on the sky", u.arcsec**2),
    "width": Heading("Mean width on the sky: area over length", u.arcsec),
    "longitude": Heading("Stonyhurst longitude of the centroid, on the photosphere", u.deg),
    "latitude": Heading("Heliographic latitude of the centroid, on the photosphere", u.deg),
    "carrington_longitude": Heading("Carrington longitude of the centroid, from 0 to 360", u.deg),
    "surface_length": Heading("Length of the spine projected onto the photosphere", u.Mm),
    "surface_area": Heading("Area projected onto the photosphere", u.Mm**2),
    "tilt": Heading("Angle from the equator, -90 to 90, positive where the western end lies farther north", u.deg),
    "left_barbs": Heading("Number of left-bearing barbs", kind=int),
    "right_barbs": Heading("Number of right-bearing barbs", kind=int),
    "near_limb": Heading("Whether any part lies beyond 0.95 solar radii, where projection is unreliable", kind=bool),
    "contrast": Heading("Mean line-centre brightness over the quiet Sun's there, minus one", u.one),
}
RELIABILITY_COLUMNS: dict[str, Heading] = {
    "area_error": Heading("Scatter (1 sigma) of the area from frame to frame; NaN if it is cut off", u.arcsec**2),
    "length_error": Heading("Scatter (1 sigma) of the length from frame to frame; NaN if it is cut off", u.arcsec),
    "confidence": Heading("The chance that the filament is found in another frame a few hours away", u.one),
}
CLASS_COLUMNS: dict[str, Heading] = {
    "chirality": Heading(
        "dextral, sinistral or unknown; in a track, from its sightings so far", kind=str, missing="unknown"
    ),
    "chirality_confidence": Heading(
        "The chance that the likelier chirality is right; NaN if no fibril is resolved", u.one
    ),
    "kind": Heading(
        "active_region, intermediate, quiescent or polar_crown; unknown with no image", kind=str, missing="unknown"
    ),
    "plage": Heading("Share of the surface within 50 arcsec that is plage", u.one),
}
CLOUD_COLUMNS: dict[str, Heading] = {
    "velocity": Heading("Mean line-of-sight velocity from the nearby chromosphere; positive is redshift", KM_PER_S),
    "velocity_spread": Heading("Standard deviation of the line-of-sight velocity", KM_PER_S),
    "fast_share": Heading("Share of the area that moves at over 20 km/s along the line of sight", u.one),
    "optical_depth": Heading("Median optical depth at the cloud's line centre", u.one),
    "doppler_width": Heading("Median Doppler width", u.AA),
    "fitted_share": Heading("Share of the area that the cloud model gave a value", u.one),
    "mass": Heading("Mass of its hydrogen and helium, for an assumed thickness and ionisation", u.kg),
    "mass_error": Heading("Error (1 sigma) of the mass, mostly from those assumptions", u.kg),
    "equivalent_width": Heading("What it adds to the equivalent width of H-alpha in the Sun as a star", u.AA),
}
TIME: dict[str, Heading] = {"time": Heading("Start of the observation, in UTC", kind=Time)}
TRACK: dict[str, Heading] = {"track": Heading("The filament's lasting identity; 0 is none", kind=int)}
