import inspect
import re
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import pytest

import chasefil
from chasefil import simulation, statistics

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


def _public_calls():
    """What the reference shows: each function, method and property, and the classes that users make themselves."""
    reference = (ROOT / "docs/reference/api.rst").read_text("utf-8")
    for module in (chasefil, statistics, simulation):
        for name in module.__all__:
            thing = getattr(module, name)
            if inspect.isfunction(thing) or f"autoclass:: {name}\n" in reference:
                yield name, thing, False
            for key, member in vars(thing).items() if inspect.isclass(thing) else ():
                call = getattr(member, "fget", None) or getattr(member, "func", getattr(member, "__func__", member))
                if key[0] != "_" and inspect.isfunction(call) and ":meta private:" not in member.__doc__:
                    yield f"{name}.{key}", call, isinstance(member, property | cached_property)


def test_every_public_call_describes_what_it_takes_and_gives():
    faults, calls = [], list(_public_calls())
    for name, call, is_property in calls:
        signature, text = inspect.signature(call), inspect.getdoc(call) or ""
        described = re.findall(
            r"\w+", " ".join(re.findall(r"(?m)^[*\w, ]+(?= :|$)", text.partition("Parameters\n")[2]))
        )
        if name != "HalphaCube":  # its constructor is ndcube's
            faults += [f"{name}: {key}" for key in signature.parameters.keys() - {"self", "cls", *described}]
        if not (is_property or inspect.isclass(call) or signature.return_annotation is None or "Returns\n" in text):
            faults.append(f"{name} has no Returns")
        if re.search(r"\bAny\b", str(signature)):
            faults.append(f"{name} has Any")
        own_types = re.findall(r"chasefil\.[\w.]+\.(\w+)", str(signature.return_annotation))
        known = {*chasefil.__all__, *statistics.__all__, *simulation.__all__}
        faults += [f"{name} gives a {kind}" for kind in set(own_types) - known]
    assert len(calls) > 150
    assert faults == []
