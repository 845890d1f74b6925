"""Sphinx's settings. The build needs no network."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import chasefil

DOCS = Path(__file__).parent
sys.path.append(str(DOCS / "_extensions"))

project = "chasefil"
author = "The chasefil developers"
release = chasefil.__version__
html_show_copyright = False

extensions = [
    "from_the_code",
    "matplotlib.sphinxext.plot_directive",
    "sphinx.ext.autodoc",
    "sphinx.ext.intersphinx",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
default_role = "py:obj"
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autodoc_preserve_defaults = True
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

# Other projects' inventories need the network, which only the published build is sure to have.
if os.environ.get("READTHEDOCS"):
    intersphinx_mapping = {
        "python": ("https://docs.python.org/3/", None),
        "numpy": ("https://numpy.org/doc/stable/", None),
        "matplotlib": ("https://matplotlib.org/stable/", None),
        "astropy": ("https://docs.astropy.org/en/stable/", None),
        "sunpy": ("https://docs.sunpy.org/en/stable/", None),
        "ndcube": ("https://docs.sunpy.org/projects/ndcube/en/stable/", None),
    }

html_theme_options = {"page_width": "1180px", "sidebar_width": "240px", "show_powered_by": False}
html_static_path = ["_static"]

# The tutorial writes files, which must not land among the sources.
_scratch = tempfile.TemporaryDirectory()
plot_working_directory = _scratch.name
plot_include_source = True
plot_formats = ["png"]
plot_html_show_formats = plot_html_show_source_link = False

# Examples on real images run where those are at hand, or on Read the Docs, which may download them.
_folder = os.environ.get("CHASEFIL_SAMPLE_DIR")
_has_samples = Path(_folder).is_dir() if _folder else os.environ.get("READTHEDOCS")
_examples = sorted((DOCS.parent / "examples").glob("*.py"))
sphinx_gallery_conf = {
    "parallel": True,  # as many processes as sphinx-build's -j
    "examples_dirs": "../examples",
    "gallery_dirs": "generated/gallery",
    "filename_pattern": "|".join(
        re.escape(path.name) for path in _examples if _has_samples or "chasefil.data" not in path.read_text("utf-8")
    ),
    "within_subsection_order": "FileNameSortKey",
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
}

(DOCS / "generated").mkdir(exist_ok=True)
_draft = [sys.executable, "-m", "towncrier", "build", "--draft"]
(DOCS / "generated" / "changes.txt").write_bytes(subprocess.check_output(_draft, cwd=DOCS.parent))
