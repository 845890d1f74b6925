"""One filament of a real CHASE image is lifted off and moved. The scene is real, and the motion is made up."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import astropy.units as u
import cv2
import numpy as np
from scipy import ndimage
from sunpy.map import GenericMap

import chasefil
from chasefil.geometry.rotation import carried
from chasefil.geometry.viewpoint import Viewpoint
from validation.setting import Setting, run

CADENCE = 72.0  # seconds


class Scene:
    """An image whose largest filament can be lifted off and moved."""

    def __init__(self, path: Path, weights: Path) -> None:
        self.image = chasefil.read_image(path)
        self.segmenter = chasefil.FilamentSegmenter(weights)
        self.catalog = self.segmenter.detect(self.image)
        self.disk, data = self.catalog.disk, self.image.data.astype("f4")
        self.filament = max(
            self.catalog, key=lambda one: one.area * (abs(one.position.Tx.arcsec) + abs(one.position.Ty.arcsec) < 950)
        )
        weight = ndimage.gaussian_filter(ndimage.binary_dilation(self.filament.to_mask(), iterations=6) * 1.0, 2)
        clear = (weight < 0.01).astype("f4")
        level = cv2.GaussianBlur(data * clear, (0, 0), 25) / np.maximum(cv2.GaussianBlur(clear, (0, 0), 25), 1e-3)
        #: The filament's transmission, and what is left without it.
        self.cloud = np.where(weight > 0, 1 + weight * (data / np.maximum(level, 1) - 1), 1).astype("f4")
        self.bare = data / np.maximum(self.cloud, 0.01)
        self._sky = self.disk.to_sky(np.moveaxis(np.indices(data.shape)[::-1], 0, -1))[::8, ::8]

    def at(self, seconds: float, shift: np.ndarray, error: np.ndarray | float = 0) -> GenericMap:
        """After the Sun has turned, with the filament shifted by some arcsec and the pointing wrong by some pixels."""
        view = Viewpoint.earth(self.disk.viewpoint.time + seconds * u.s)
        turn = (
            np.nan_to_num(carried(self._sky, view, self.disk.viewpoint) - self._sky) @ np.linalg.inv(self.disk.matrix).T
        )
        grid = np.moveaxis(np.indices(self.bare.shape)[::-1], 0, -1).astype("f4")
        source = grid + cv2.resize(turn.astype("f4"), self.bare.shape[::-1]) - np.float32(error)
        moved = source - np.linalg.solve(self.disk.matrix, shift).astype("f4")
        data = cv2.remap(self.bare, source, None, cv2.INTER_CUBIC)
        data *= cv2.remap(self.cloud, moved, None, cv2.INTER_CUBIC, borderValue=(1,))
        data += np.random.default_rng(int(seconds)).standard_normal(data.shape, "f4") * 0.01 * data
        return replace(self.disk, viewpoint=view).to_map(data)


def swaying(scene: Scene) -> Iterator[str]:
    """A sway of 3 arcsec every 20 minutes, seen in two orbits; and no sway."""
    track = chasefil.Track(1, ((scene.filament,),))
    seconds, random = np.r_[0:25, 79:104] * CADENCE, np.random.default_rng(0)
    path = track.time_distance([scene.image]).path
    across = np.diff([path.Tx.arcsec, path.Ty.arcsec])[:, 0] / 120
    for amplitude, jitter in ((3, 0), (3, 5), (0, 5)):
        sway = amplitude * np.sin(2 * np.pi * seconds / 1200)
        maps = [
            scene.at(t, s * across, random.normal(0, jitter, 2) * (t > 0)) for t, s in zip(seconds, sway, strict=True)
        ]
        if amplitude:
            yield f"{amplitude} arcsec, {jitter} px of jitter: {track.time_distance(maps).fit_oscillation()}"
        else:
            others = [chasefil.Track(1, ((one,),)) for one in sorted(scene.catalog, key=lambda one: -one.area)[:5]]
            found = [one.time_distance(maps).fit_oscillation().significant for one in others]
            yield f"No sway, {jitter} px of jitter: {sum(found)} of {len(found)} significant"


def erupting(scene: Scene) -> Iterator[str]:
    """The filament takes off across the sky after three frames, towards disk centre."""
    segmenter, middle = scene.segmenter, scene.disk.to_sky(scene.filament.pixels.mean(0))
    direction = -middle / np.hypot(*middle)
    for speed in (30, 100, 300, 600):
        travel = np.maximum(np.arange(12) - 2, 0) * CADENCE * speed / scene.disk.viewpoint.kilometres_per_arcsec
        tracks = chasefil.FilamentTracker().track(
            segmenter.detect(scene.at(step * CADENCE, far * direction)) for step, far in enumerate(travel)
        )
        track = tracks[
            tracks.track_of(
                0, max(tracks.frames[0].filaments, key=lambda one: one.to_mask()[scene.filament.to_mask()].sum()).label
            )
        ]
        motion = track.motion()[4:]
        turn = (
            np.median(motion["position_angle"].value) - np.degrees(np.arctan2(-direction[0], direction[1])) + 180
        ) % 360 - 180
        events = [
            f"{row['event']} {row['track']} at {(row['time'] - scene.disk.viewpoint.time).sec / CADENCE:.0f}"
            for row in tracks.events
        ]
        found = f"{np.median(motion['speed']):.0f}, {turn:+.1f} degrees off"
        yield f"{speed} km/s: track {track.number} in {len(track.sightings)} of 12 frames, {found}, {events}"


def oscillations(setting: Setting) -> Iterator[str]:
    """In one image."""
    yield from swaying(Scene(*setting.held_out()[0]))


def eruptions(setting: Setting) -> Iterator[str]:
    """In four images."""
    for index in (0, 4, 5, 9):
        yield from erupting(Scene(*setting.held_out()[index]))


def rotation(setting: Setting) -> Iterator[str]:
    """An hour at one frame a minute, and ONSET's real frames, which span 15 minutes."""
    scene = Scene(*setting.held_out()[1])
    catalogs = (scene.segmenter.detect(scene.at(60 * step, np.zeros(2))) for step in range(60))
    events = chasefil.FilamentTracker().track(catalogs).events
    yield f"A Sun that only rotates: {dict(Counter(events['event'].tolist()))}"
    result = run(setting.files("onset/*"), setting.work, time_pattern="%Y%m%d%H%M%Sf")
    yield f"ONSET: {dict(Counter(result.events['event'].tolist()))}"
