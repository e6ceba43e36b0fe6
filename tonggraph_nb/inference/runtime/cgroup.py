"""The memory that Linux control groups, and so containers, still allow this process."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class _Layout(NamedTuple):
    mount: str
    limit_file: str
    usage_file: str
    page_cache_keys: tuple[str, ...]
    """In memory.stat. The kernel reclaims these pages before it kills a process."""


_V2 = _Layout("sys/fs/cgroup", "memory.max", "memory.current", ("active_file", "inactive_file"))
_V1 = _Layout(
    "sys/fs/cgroup/memory",
    "memory.limit_in_bytes",
    "memory.usage_in_bytes",
    ("total_active_file", "total_inactive_file"),
)


def read_cgroup_headroom(root: Path = Path("/")) -> float:
    """The minimum of limit − usage, in bytes, over this process's cgroup and its ancestors.

    It is infinite where there is no limit. `root` is the directory that holds proc and sys.
    """
    return min((_read_headroom(*group) for group in _list_groups(root)), default=math.inf)


def _list_groups(root: Path) -> Iterator[tuple[Path, _Layout]]:
    """A container may see the host's path but mount its own cgroup, which is the last ancestor."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                layout, group = _V1 if controllers else _V2, Path(path.lstrip("/"))
                for ancestor in (group, *group.parents):
                    yield root / layout.mount / ancestor, layout


def _read_headroom(directory: Path, layout: _Layout) -> float:
    limit, usage = math.inf, 0
    # The limit may be "max", and sandboxes omit some of the files.
    with suppress(OSError, ValueError):
        limit = int((directory / layout.limit_file).read_text())
        usage = int((directory / layout.usage_file).read_text())
        counters = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
        usage -= sum(int(counters.get(key, 0)) for key in layout.page_cache_keys)
    return max(limit - usage, 0)
