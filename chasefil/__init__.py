"""Find, measure and track solar filaments in full-disk H-alpha observations."""

from pathlib import Path as _Path

import lazy_loader

from chasefil._util import home

__version__ = "0.1.0"
__citation__ = _Path(__file__).with_name("citation.txt").read_text("utf-8")

home.spare_a_read_only_home()

# sunpy and torch take seconds to import, so each public name loads on first use. The names are in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
