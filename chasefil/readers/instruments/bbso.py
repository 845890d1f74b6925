"""Big Bear Solar Observatory. Its odd axis names and zero plate scales are common enough to be mended for all."""

from typing import ClassVar

from chasefil.readers.headers import Header
from chasefil.readers.instruments.base import Instrument


class BigBear(Instrument):
    """The full-disk H-alpha telescope. GONG has a station there too, whose headers name GONG instead."""

    cards: ClassVar[Header] = {"INSTRUME": "BBSO", "OBSRVTRY": "Big Bear Solar Observatory"}
    in_header = r"(?i)^(?!.*GONG).*(BBSO|Big Bear)"
    in_name = r"(?i)bbso"
