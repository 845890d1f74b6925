"""From an observation to its catalogue of filaments."""

from typing import TYPE_CHECKING, Any

from sunpy.map import GenericMap

from chasefil._util.files import PathLike
from chasefil._util.units import other_wavelength
from chasefil.cube import HalphaCube
from chasefil.exceptions import InputError, NotHalphaError
from chasefil.filaments.catalog import FilamentCatalog, filaments_in
from chasefil.filaments.filament import Filament
from chasefil.filaments.pieces import label_filaments
from chasefil.preprocessing.flat_image import FlatImage
from chasefil.preprocessing.recognition import check_looks_like_halpha
from chasefil.readers.observations import image_of
from chasefil.segmentation.detector import Detector
from chasefil.segmentation.reliability import reliability_of
from chasefil.segmentation.spectral import with_spectra
from chasefil.segmentation.weights_files import SHIPPED_WEIGHTS, digest_of

if TYPE_CHECKING:
    from chasefil.training.history import History
    from chasefil.training.metrics import Scores
    from chasefil.training.pairs import Images, Labels


class FilamentSegmenter:
    """Finds filaments with a U-Net at line centre and, in a cube, with the spectra too.

    Parameters
    ----------
    weights
        A file from `train`, or ``"chase"`` for the network that has learnt from CHASE alone. By default, the one for
        any telescope.
    device
        ``"cpu"``, ``"cuda"`` or ``"cuda:N"``. By default, CUDA where it is present.
    use_spectra
        Whether to use a cube's wings to add filaments that are Doppler-shifted out of line centre, and to reject
        sunspots.

    References
    ----------
    - Zheng et al. (2024), ApJ 965, 150, doi:10.3847/1538-4357/ad2be9
    - Ronneberger, Fischer & Brox (2015), arXiv:1505.04597, for the U-Net.

    Examples
    --------
    >>> import chasefil
    >>> from chasefil.simulation import SimulatedSun
    >>> cube = SimulatedSun(filaments=3).scan(binning=8).cube()
    >>> filaments = chasefil.FilamentSegmenter().detect(cube)
    >>> len(filaments)
    3
    >>> filaments.to_table()["length"].unit
    Unit("arcsec")
    """

    def __init__(self, weights: PathLike | None = None, *, device: str | None = None, use_spectra: bool = True) -> None:
        self.weights, self.device, self.use_spectra = weights, device, use_spectra
        self._detector = Detector(weights, device)
        self._is_shipped = self._detector.hash == digest_of(SHIPPED_WEIGHTS)

    def __repr__(self) -> str:
        detector = self._detector
        return f"<FilamentSegmenter with {detector.path.name} ({detector.hash[:12]}) on {detector.device}>"

    @property
    def weights_hash(self) -> str:
        """The SHA-256 of the weights file."""
        return self._detector.hash

    def detect(self, observation: HalphaCube | GenericMap) -> FilamentCatalog:
        """The filaments on the disk of a cube or a Map, the largest first.

        Pixels that hold no measurement are left out. A spoiled frame is measured all the same, and its catalogue's
        ``problems`` say what is wrong with it.

        Parameters
        ----------
        observation : HalphaCube or sunpy.map.GenericMap
            From `read_cube` or `read_image`, or your own.

        Returns
        -------
        FilamentCatalog

        Raises
        ------
        chasefil.NotHalphaError
            If the header or the look of the disk shows white light, a continuum or Ca II.
        chasefil.InputError
            If the image is a negative.
        """
        if not isinstance(observation, HalphaCube | GenericMap):
            kind = type(observation).__name__
            raise InputError(f"detect takes a HalphaCube or a Map, not a {kind}; see read_cube and read_image")
        image = image_of(observation)
        if (wavelength := other_wavelength(image.meta)) is not None:
            raise NotHalphaError(f"this is not an H-alpha image: its header gives the wavelength {wavelength:g}")
        flat = FlatImage.of(image)
        if not isinstance(observation, HalphaCube):
            check_looks_like_halpha(flat)
        mask, probability = self._detector.detect(flat)
        if self.use_spectra and isinstance(observation, HalphaCube):
            mask = with_spectra(mask, observation, flat)
        filaments = filaments_in(label_filaments(mask, flat.disk.scale), flat.disk)
        rated = [reliability_of(filament, probability, flat, self._is_shipped) for filament in filaments]
        del mask, probability  # judging takes much memory, and a run has two frames in hand
        return self._catalog(filaments, image, flat).with_values(rated)

    def rate(self, catalog: FilamentCatalog) -> FilamentCatalog:
        """Judge the frame of a catalogue made from a mask, and give its filaments errors and confidences.

        Parameters
        ----------
        catalog : FilamentCatalog
            Anyone's filaments, with their image.

        Returns
        -------
        FilamentCatalog
            The same filaments, with all that `detect` would have said of them.
        """
        if catalog.image is None:
            raise InputError("this catalogue has no image; make it with FilamentCatalog.from_mask")
        flat = FlatImage.of(catalog.image)
        if flat.disk.shape != catalog.disk.shape:
            raise InputError("this catalogue holds only a small copy of its image; use FilamentCatalog.from_mask")
        probability = self._detector.detect(flat).probability
        rated = [reliability_of(filament, probability, flat, self._is_shipped) for filament in catalog]
        return self._catalog(catalog.filaments, catalog.image, flat).with_values(rated)

    def _catalog(self, filaments: tuple[Filament, ...], image: GenericMap, flat: FlatImage) -> FilamentCatalog:
        meta = {"weights_sha256": self.weights_hash, "precision": self._detector.precision}
        return FilamentCatalog.judged(filaments, image, flat, **meta)

    def train(
        self, images: "Images", labels: "Labels", out: PathLike, *, fine_tune: bool = False, **options: object
    ) -> "History":
        """Train on labelled images, and write weights for ``FilamentSegmenter(out)``.

        With ``fine_tune``, training starts from this segmenter's weights. The other arguments are those of
        `chasefil.train`, such as ``preset="paper"``, ``steps`` and ``resume``.

        Parameters
        ----------
        images : path-like or sequence
            A folder, files or Maps, as for `train`.
        labels : path-like or sequence
            Their masks, or a COCO file.
        out : path-like
            The weights to write.
        fine_tune : bool
            Whether to start from the weights in hand.
        **options
            Those of `train`.

        Returns
        -------
        History
        """
        from chasefil.training import training  # which builds on this package, and which detection does not need

        settings: dict[str, Any] = {"device": self.device, "start_from": self._detector.path if fine_tune else None}
        return training.train(images, labels, out, **settings | options)  # type: ignore[arg-type]

    def evaluate(self, images: "Images", labels: "Labels") -> "Scores":
        """Scores by pixel and by whole filament, on labelled images that it should not have been trained on.

        Parameters
        ----------
        images : path-like or sequence
            A folder, files or Maps, as for `train`.
        labels : path-like or sequence
            Their masks, or a COCO file.

        Returns
        -------
        Scores
        """
        from chasefil.training import training

        return training.evaluate(images, labels, self.weights, self.device)
