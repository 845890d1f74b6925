import inspect
import re
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import pytest

import chasefil

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", chasefil.__all__)
def test_every_public_name_has_a_docstring(name):
    thing = getattr(chasefil, name)
    assert thing.__doc__
    assert not thing.__doc__.startswith(f"{name}("), "a dataclass made this one up"
    for key, member in vars(thing).items() if inspect.isclass(thing) else ():
        if key[0] != "_" and (inspect.isroutine(member) or isinstance(member, property | cached_property)):
            assert member.__doc__, key


def test_importing_loads_no_heavy_library():
    code = "import sys, chasefil; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "astropy", "sunpy", "torch", "matplotlib", "cv2"} & set(loaded)


def test_the_citations_agree():
    cff = (ROOT / "CITATION.cff").read_text("utf-8")
    for source in ("10.3847/1538-4357/ad2be9", "2607.24525", "China National Space Administration"):
        assert source in chasefil.__citation__
        assert source in cff
    assert re.search(r"(?m)^version: (.*)", cff)[1] == chasefil.__version__
