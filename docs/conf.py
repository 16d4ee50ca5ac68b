"""Sphinx settings. A build runs every script, and redraws the README's picture."""

import logging
import re
from pathlib import Path

import matplotlib.pyplot as plt

HERE = Path(__file__).parent

project = "hullopt"
html_title = "hullopt"
html_theme = "furo"
html_show_copyright = False
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build"]
templates_path = ["_templates"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 2
autodoc_typehints = "none"
default_role = "literal"
numpydoc_show_class_members = False
sphinx_gallery_conf = {
    "examples_dirs": ["../formulations", "../examples"],
    "gallery_dirs": ["gallery/formulations", "gallery/examples"],
    "filename_pattern": ".",
    "run_stale_examples": True,
    "within_subsection_order": "FileNameSortKey",
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
    "min_reported_time": 3600,
}


def draw_readme_picture(app, config):
    readme = (HERE.parent / "README.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", readme, re.DOTALL)), {})
    plt.savefig(HERE / "overview.png", dpi=90, bbox_inches="tight", metadata={"Software": None})
    plt.close("all")


def setup(app):
    logging.getLogger("fontTools").setLevel(logging.WARNING)  # it logs each table of a PDF font
    app.connect("config-inited", draw_readme_picture)
