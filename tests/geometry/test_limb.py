import cv2
import numpy as np
import pytest
from suns import RADIUS, View, oval

from chasefil.geometry.limb import fit_limb


def _error(view, image):
    """How far, in pixels, the fit lies from the true limb."""
    around = np.linspace(0, 2 * np.pi, 60)
    true = RADIUS * np.c_[np.cos(around), np.sin(around)] @ view.optics.T + view.center
    return abs(fit_limb(image).ellipse.residuals(true)).max()


def _with_a_grid(image, view, level):
    center, radius = np.rint(view.center).astype(int).tolist(), round(RADIUS / 3)
    for degrees in range(15, 90, 15):
        across, along = (round(radius * part(np.radians(degrees))) for part in (np.sin, np.cos))
        cv2.ellipse(image, center, (across, radius), 0, 0, 360, (level,), 1)
        for side in (-across, across):
            cv2.line(image, (center[0] - along, center[1] + side), (center[0] + along, center[1] + side), (level,), 2)
    return image


SPOILERS = {
    "white grid": lambda view: _with_a_grid(view.image(), view, 1.6),
    "black grid on a white sky": lambda view: _with_a_grid(view.image(1.6), view, 0),
    "ruled lines": lambda view: np.maximum(view.image(), 2 * (np.indices(view.shape) % 60 < 2).any(0)),
    "stretched": lambda view: view.image().clip(*np.percentile(view.image()[view.image() > 0.5], [0.5, 99.5])),
    "grey sky as bright as the limb": lambda view: view.image(0.6),
    "white margin": lambda view: np.pad(view.image()[15:-15, 15:-15], 15, constant_values=2),
    "noisy bright sky": lambda view: view.image(1.4, True) + np.random.default_rng(0).normal(0, 0.01, view.shape),
    "sky below zero": lambda view: view.image() - 0.9,
    "blank sky": lambda view: np.where(view.image() > 0.3, view.image(), np.nan),
    "bitten": lambda view: view.image() * (np.hypot(*(np.indices(view.shape) - 700)) > 290),
}


@pytest.mark.parametrize("name", SPOILERS)
def test_an_edge_is_enough(name):
    assert _error(View(), SPOILERS[name](View())) < (2 if name == "stretched" else 1)  # which blacks out a rim


@pytest.mark.parametrize(("ovalness", "direction"), [(0.016, 0), (0.03, 90), (0.1, 35), (0.5, 10), (1.0, 0)])
def test_an_oval_limb_is_followed(ovalness, direction):
    view = View(oval(ovalness, direction) / 5.5)
    assert _error(view, view.image()) < 0.5
