"""Quick pictures of frames for movies and reports, drawn with OpenCV at a hundredth of matplotlib's cost."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from sunpy.map import GenericMap

from chasefil._util.files import whole_file
from chasefil.cube import HalphaCube
from chasefil.exceptions import InputError
from chasefil.filaments.filament import Filament
from chasefil.geometry.disk import Disk
from chasefil.readers.observations import disk_of, image_of, pixels_of_map

MOVIE_SIDE = 720  # pixels
FIELD = 2100.0  # arcsec across a picture of the whole disk
OUTLINE, SPINE, TEXT, PROMINENCE = (0, 220, 255), (255, 70, 70), (255, 230, 80), (255, 150, 40)


class Sketch(NamedTuple):
    """A filament's curves in arcsec, traced once for all the pictures of a frame."""

    filament: Filament
    outlines: list[np.ndarray]
    spine: np.ndarray

    @classmethod
    def of(cls, filament: Filament, spine: np.ndarray | None = None) -> "Sketch":
        """With the pixel positions of its spine, if they are at hand."""
        curves = [filament.spine().pixels if spine is None else spine, *filament.outline_pixels()]
        on_sky, *outlines = map(filament.disk.to_sky, curves)
        return cls(filament, outlines, on_sky)


def images_at(times: Collection[str], images: Iterable[HalphaCube | GenericMap]) -> Iterator[tuple[str, GenericMap]]:
    """Those of some Maps or cubes that were taken at the given times, as Maps. There must be one at least."""
    found = False
    for image in images:
        time = disk_of(image).viewpoint.isot
        if time in times:
            found = True
            yield time, image_of(image)
    if not found:
        raise InputError("none of the images was taken at the time of a tracked frame")


def turned_like(image: GenericMap, disk: Disk) -> GenericMap:
    """An input's image on the grid of its frame, whose north tracking may have corrected."""
    is_input = image.data.shape == disk.shape and np.allclose(disk_of(image).center, disk.center, atol=0.25)
    return disk.to_map(pixels_of_map(image), image.unit) if is_input else image


def grey_levels(data: np.ndarray) -> np.ndarray:
    """An image as uint8, stretched so that the disk's features show."""
    sample = data[:: data.shape[0] // 200 + 1, :: data.shape[1] // 200 + 1]
    sample = sample[np.isfinite(sample)]
    low, high = np.percentile(sample, [1, 99.8]) if sample.size else (0, 1)
    return np.nan_to_num((data - low) * (255 / max(high - low, 1e-30))).clip(0, 255).astype("u1")


def view_of(disk: Disk, side: int) -> np.ndarray:
    """The affine matrix (2, 3) from arcsec to a picture's pixels: north up, and the whole disk or cut-out in view."""
    corners = disk.to_sky(np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * disk.shape[::-1])
    field = np.ptp(corners, axis=0).max()
    (west, north), zoom = (corners.mean(0), side / field) if field < 0.8 * FIELD else ((0, 0), side / FIELD)
    return np.array([[zoom, 0, side / 2 - zoom * west], [0, -zoom, side / 2 + zoom * north]])


def draw_frame(
    image: GenericMap,
    sketches: Iterable[Sketch],
    names: Mapping[int, int],
    side: int,
    prominences: Iterable[Filament] = (),
) -> np.ndarray:
    """An RGB picture, top row first, of an image with outlines, spines and the non-zero ``names`` of the labels."""
    disk = disk_of(image)
    view = view_of(disk, side)
    warp = np.c_[view[:, :2] @ disk.matrix, view @ [*disk.to_sky(np.zeros(2)), 1]]
    grey = grey_levels(pixels_of_map(image))
    if (shrink := 1 / (view[0, 0] * disk.scale)) > 1.5:
        grey = cv2.GaussianBlur(grey, (0, 0), 0.4 * shrink)
    picture = cv2.cvtColor(cv2.warpAffine(grey, warp, (side, side)), cv2.COLOR_GRAY2RGB)

    is_written = np.zeros((side, side), bool)

    def write(text: str, places: np.ndarray) -> None:
        """At the first place that is free, on a dark plate, as no one colour shows against both plage and sky."""
        font = (cv2.FONT_HERSHEY_SIMPLEX, 0.5)
        (width, height), _ = cv2.getTextSize(text, *font, 1)
        for left, bottom in np.clip(places, [1, height + 1], [side - width - 1, side - 3]).astype(int).tolist():
            plate = np.s_[bottom - height : bottom + 3, left - 1 : left + width + 1]
            if not is_written[plate].any():
                picture[plate], is_written[plate] = picture[plate] // 2, True
                cv2.putText(picture, text, (left, bottom), *font, TEXT, 1, cv2.LINE_AA)
                return

    def draw(curves: Iterable[np.ndarray], colour: tuple[int, ...]) -> list[np.ndarray]:
        lines = [sky @ view[:, :2].T + view[:, 2] for sky in curves]
        cv2.polylines(picture, [np.rint(16 * line).astype("i4") for line in lines], False, colour, 1, cv2.LINE_AA, 4)
        return lines

    for prominence in prominences:
        draw(map(prominence.disk.to_sky, prominence.outline_pixels()), PROMINENCE)
    spines = {}
    for sketch in sketches:
        draw(sketch.outlines, OUTLINE)
        (spines[sketch.filament.label],) = draw([sketch.spine], SPINE)
    write(disk.viewpoint.isot[:19], np.array([[8, 18]]))
    for label, spine in spines.items():
        if names.get(label):
            beside = spine[[-1, len(spine) // 2, 0], None] + np.array([[7, -7], [7, 18], [-35, -7], [-35, 18]])
            write(str(names[label]), beside.reshape(-1, 2))
    return picture


def save_gif(pictures: Sequence[np.ndarray], path: Path) -> Path:
    """Write RGB pictures as a looping GIF."""
    if path.suffix.lower() != ".gif":
        raise InputError(f"{path}: a movie's name must end in .gif")
    first, *rest = (Image.fromarray(picture) for picture in pictures)
    with whole_file(path) as partial:
        first.save(partial, "GIF", save_all=True, append_images=rest, duration=400, loop=0)
    return path
