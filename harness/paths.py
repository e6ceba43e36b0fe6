"""The locations of the lessons and of the third-party models."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
LESSONS = sorted((ROOT / "notebooks").glob("[0-9][0-9]-*.ipynb"))
MODELS = ROOT.parent / "shared" / "models"
"""Third-party files, which are read from beside the project and never copied into it."""
