"""The examples in docstrings write files, which must not land in the checkout."""

import pytest


@pytest.fixture(autouse=True)
def _doctests_in_an_empty_folder(request: pytest.FixtureRequest) -> None:
    if not isinstance(request.node, pytest.Function):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
