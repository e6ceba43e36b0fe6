"""Colours, sizes, and the codes for residuals and probabilities. Lengths are in points."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex
from numpy.typing import NDArray

from tonggraph_nb.model.records import Floats

type Levels = NDArray[np.uint8]
"""Residual levels, which index `LEVEL_COLORS` and `LEVEL_WIDTHS`."""

# Figures use these values. In a page, each becomes the CSS variable --tg-<name> of the theme.
COLORS = {
    "ink": "#212529",
    "muted": "#6c757d",
    "line": "#adb5bd",
    "paper": "#fefefe",
    "track": "#eef1f4",
    "bar": "#a5cdf2",
    "accent": "#1976d2",
    "observed": "#ffd27f",
    "truth": "#0a8f6a",
}
# These differ from every value of `COLORS`, so that a page's theme does not replace them.
SERIES_COLORS = ("#1976d3", "#e8690b", "#9c5fd0", "#0a8f6b", "#d6336c", "#8a8a1e")
HIGHLIGHT_COLOR = "#d6336c"

TITLE_FONT_SIZE, STATE_FONT_SIZE = 12.0, 10.5
TITLE_HEIGHT, ROW_HEIGHT, PADDING = 19.0, 16.0, 4.0
FACTOR_SIZE = 13.0

# Blue and orange are distinct under each kind of colour blindness, and these mid tones have
# contrast on both white and black. Line width encodes the same level as colour.
_RESIDUAL_COLORMAP = LinearSegmentedColormap.from_list(
    "residual", ["#6f9fd8", "#a470d6", "#e5477e", "#f56a00"]
)
MAX_LEVEL = 24
_LEVEL_FRACTIONS = np.linspace(0, 1, MAX_LEVEL).tolist()
LEVEL_COLORS = [COLORS["line"], *(to_hex(_RESIDUAL_COLORMAP(x)) for x in _LEVEL_FRACTIONS)]
LEVEL_WIDTHS = [0.9, *(round(1.2 + 2.8 * x**2, 2) for x in _LEVEL_FRACTIONS)]

CAPTIONS = ["0", "<.001", *(f"{n / 1000:.3f}" for n in range(1, 1000)), ">.999", "1"]


class ResidualScale(NamedTuple):
    """A logarithmic scale from `tolerance` up to 1. Level 0 is a converged message."""

    tolerance: float

    @property
    def lower_bound(self) -> float:
        return min(max(self.tolerance, 1e-12), 0.1)

    def compute_levels(self, residuals: Floats) -> Levels:
        fractions = 1 - np.log(np.maximum(residuals, self.lower_bound)) / math.log(self.lower_bound)
        levels = np.clip(np.ceil(fractions * MAX_LEVEL), 1, MAX_LEVEL)
        return np.where(residuals > max(self.tolerance, 1e-15), levels, 0).astype(np.uint8)

    def build_legend(self) -> list[tuple[str, int]]:
        """Return up to four labels, each with its level."""
        decade_count = round(-math.log10(self.lower_bound))
        powers = sorted({0, decade_count // 3, 2 * decade_count // 3}, reverse=True)
        levels = self.compute_levels(10.0 ** -np.array(powers)).tolist()
        labels = [f"1e-{power}" if power > 2 else f"{10**-power:g}" for power in powers]
        return [("settled", 0), *zip(labels, levels, strict=True)]


def encode_captions(probabilities: Floats) -> NDArray[np.uint16]:
    """Return indices into `CAPTIONS`. Only an exact 0 or 1 is shown as "0" or "1".

    >>> [CAPTIONS[code] for code in encode_captions(np.array([0, 1e-9, 0.25, 0.9999, 1]))]
    ['0', '<.001', '0.250', '>.999', '1']
    """
    codes = np.rint(probabilities * 1000) + (probabilities > 0) + (probabilities >= 1)
    return codes.astype(np.uint16)
