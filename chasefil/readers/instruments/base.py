"""What the readers ask of an instrument, with the answers for one that keeps to the standards."""

import re
from typing import TYPE_CHECKING, Any, ClassVar

from astropy.time import Time

from chasefil.geometry.disk import Disk
from chasefil.geometry.pointing import Optics
from chasefil.readers.headers import Header

if TYPE_CHECKING:
    from chasefil.cube import HalphaCube
    from chasefil.readers.fits_files import FitsArray

_MAKERS = ("TELESCOP", "INSTRUME", "OBSRVTRY", "OBSERVAT", "ORIGIN", "OBS-SITE", "CREATOR", "SWCREATE", "FILENAME")


class Instrument:
    """An instrument, or a program that writes its files."""

    #: Cards for an observation whose own header lacks them.
    cards: ClassVar[Header] = {}
    #: Regular expressions for the cards that say who made a file, and for its name.
    in_header: ClassVar[str | None] = None
    in_name: ClassVar[str | None] = None
    optics: ClassVar[Optics] = Optics()
    #: What to tell the user where the header's pointing cannot be checked, if it is not to be trusted.
    unchecked_pointing: ClassVar[str | None] = None

    def wrote(self, header: Header) -> bool:
        """Whether a header is this instrument's."""
        return bool(self.in_header and re.search(self.in_header, " ".join(str(header.get(key)) for key in _MAKERS)))

    def named(self, file_name: str) -> bool:
        """Whether a file is named as this instrument's are."""
        return bool(self.in_name and re.search(self.in_name, file_name))

    def plain_name(self, file_name: str) -> str:
        """A file's name, with any time that is in the instrument's own notation spelled out."""
        return file_name

    def standard_header(self, header: Header, shape: tuple[int, ...], time: Time, file_name: str) -> Header:
        """The header in the standard's terms. One that is in them already must come back with the same meaning."""
        return header

    def cube_meta(self, array: "FitsArray", cube: "HalphaCube", disk: Disk) -> dict[str, Any]:
        """Entries for the ``meta`` of a cube that lies on ``disk``."""
        return {}
