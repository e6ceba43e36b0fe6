"""Sphinx settings. `make docs` copies the pages into one source directory, and runs Sphinx."""

import inspect
from pathlib import Path

import tonggraph_nb as tg

project = "tonggraph_nb"
release = tg.__version__
extensions = ["myst_nb", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
exclude_patterns = ["docs/site", "notebooks/workbench.ipynb"]
templates_path = [str(Path(__file__).parent / "templates")]
html_theme = "furo"
html_show_copyright = False
default_role = "code"

myst_heading_anchors = 3
myst_enable_extensions = ["dollarmath"]
nb_execution_mode = "off"  # The tests compare the lessons' stored outputs with new ones.

autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
# A missing docstring, or a parameter that is undocumented or unknown, fails the build.
numpydoc_validation_checks = {"GL08", "PR01", "PR02"}
# Users do not construct results, whose fields are documented as attributes.
numpydoc_validation_exclude = {r"\.[A-Z]\w+$", r"\.__init__$"}

_REFERENCE_SECTIONS = {"Package": tg, "Examples": tg.examples}


def write_reference(app, _config):
    """Write a page that lists every name in `__all__`. autosummary makes a page for each."""
    lines = ["API reference", "============="]
    for title, module in _REFERENCE_SECTIONS.items():
        lines += ["", title, "-" * len(title), "", f".. currentmodule:: {module.__name__}", ""]
        lines += [".. autosummary::", "   :toctree: reference", "   :signatures: none", ""]
        lines += [f"   {name}" for name in module.__all__ if callable(getattr(module, name))]
    Path(app.srcdir, "reference.rst").write_text("\n".join(lines) + "\n", encoding="utf-8")


def should_skip_member(_app, _kind, _name, member, _is_skipped, _options):
    """Skip the methods that a class inherits from another library. None keeps the default."""
    module = getattr(member, "__module__", None) or ""
    return (inspect.isroutine(member) and not module.startswith(project)) or None


def setup(app):
    app.connect("autodoc-skip-member", should_skip_member)
    app.connect("config-inited", write_reference)
