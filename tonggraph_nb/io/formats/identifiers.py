"""Map arbitrary names to C identifiers and back, for formats that allow only identifiers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


def make_identifiers(names: Sequence[str], reserved: Iterable[str] = ()) -> list[str]:
    """Return a distinct identifier for each name. A valid, unreserved identifier is unchanged.

    >>> make_identifiers(["Oven heat", "Oven_heat", "[0, 2)", "Météo"])
    ['Oven_heat_2', 'Oven_heat', 'x_0_2', 'Meteo']
    """
    valid_names = {name for name in names if _IDENTIFIER.fullmatch(name)}.difference(reserved)
    used_identifiers = valid_names.union(reserved)
    collision_counts = Counter[str]()
    identifiers = []
    for name in names:
        identifier = name
        if name not in valid_names:
            identifier = stem = _make_stem(name)
            while identifier in used_identifiers:
                collision_counts[stem] += 1
                identifier = f"{stem}_{collision_counts[stem] + 1}"
            used_identifiers.add(identifier)
        identifiers.append(identifier)
    return identifiers


def restore_name(identifier: str, original_name: str | None) -> str:
    """Return `original_name` if it maps to `identifier`, which another program may have changed."""
    if original_name:
        stems = identifier, re.sub(r"_[0-9]+\Z", "", identifier)
        if _make_stem(original_name) in stems:
            return original_name
    return identifier


def _make_stem(name: str) -> str:
    ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    stem = "_".join(re.findall(r"[A-Za-z0-9]+", ascii_name))
    return stem if stem[:1].isalpha() else f"x_{stem}".rstrip("_")
