"""Measure and truncate text without a renderer. Lengths are in points."""

import unicodedata
from functools import cache

from matplotlib.font_manager import FontProperties, findfont, get_font


def measure_text(text: str, font_size: float, *, bold: bool = False) -> float:
    """Return the width in matplotlib's default font, which is wider than browsers' fonts."""
    return font_size * sum(_measure_character(character, bold) for character in text)


def truncate_text(text: str, font_size: float, max_width: float, *, bold: bool = False) -> str:
    """Replace the middle of `text` with an ellipsis until it fits in `max_width`.

    The suffix is kept because names often differ only there.
    """
    length, result = min(len(text), int(max_width)), text
    while length > 1 and measure_text(result, font_size, bold=bold) > max_width:
        length -= 1
        suffix_length = length // 3
        result = f"{text[: length - suffix_length]}…{text[len(text) - suffix_length :]}"
    return result


@cache
def _measure_character(character: str, bold: bool) -> float:
    """Return the horizontal advance in em, or an estimate if the font lacks the glyph."""
    font = get_font(findfont(FontProperties(family="DejaVu Sans", weight=700 if bold else 400)))
    if unicodedata.east_asian_width(character) in "WF":
        return 1.25 if unicodedata.category(character) == "So" else 1.02  # emoji are wider
    if not font.get_char_index(ord(character)):
        return 0.0 if unicodedata.combining(character) else 0.8
    font.set_size(100, 72)
    return font.load_char(ord(character)).linearHoriAdvance / 65536 / 100
