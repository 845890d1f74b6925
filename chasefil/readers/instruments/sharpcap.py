"""SharpCap, which drives amateurs' cameras. Other programs write its ROWORDER and BAYERPAT too, so all heed those."""

import re

from chasefil.readers.instruments.base import Instrument

_WINJUPOS = r"^(\d{4}-\d\d-\d\d)-(\d{4})[_.](\d)(?=[-_.]\D)"


class SharpCap(Instrument):
    """Its files may be named as WinJUPOS wants them: 2024-05-08-1039_5-Sun.png is 10:39:30 UTC."""

    in_name = _WINJUPOS

    def plain_name(self, file_name: str) -> str:
        """With seconds for the tenths of a minute."""
        return re.sub(_WINJUPOS, lambda match: f"{match[1]}T{match[2]}{6 * int(match[3]):02d}", file_name)
