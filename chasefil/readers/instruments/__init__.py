"""What is peculiar to each instrument or program. A module here that defines an `Instrument` is all that it takes."""

import importlib
import pkgutil
from functools import cache

from chasefil.readers.headers import Header
from chasefil.readers.instruments.base import Instrument


@cache
def _known() -> list[Instrument]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return [kind() for kind in sorted(Instrument.__subclasses__(), key=lambda kind: kind.__module__)]


def instrument_of(header: Header, file_name: str) -> Instrument:
    """The one that a header names, or else the one that names its files so."""
    by_header = (one for one in _known() if one.wrote(header))
    by_name = (one for one in _known() if one.named(file_name))
    return next(by_header, None) or next(by_name, Instrument())
