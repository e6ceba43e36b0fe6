"""`python -m benchmarks [PART ...]`. A run of every part rewrites docs/performance.md's table."""

import os
import platform
import re
import sys
import warnings
from importlib.metadata import version

import tonggraph_nb as tg
from benchmarks import grids, latency, lessons, networks, scale, view
from harness.paths import ROOT

PARTS = {
    "networks": networks,
    "grids": grids,
    "scale": scale,
    "latency": latency,
    "lessons": lessons,
    "view": view,
}
PAGE = ROOT / "docs" / "performance.md"
TABLE = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)


def main(selected: list[str]) -> None:
    if not PARTS.keys() >= set(selected):
        raise SystemExit(f"The parts are {', '.join(PARTS)}.")
    warnings.simplefilter("error", tg.ConvergenceWarning)
    os.environ["TQDM_DISABLE"] = "1"
    tg.warm_up()
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "pandas"))
    lines = [
        f"{platform.system()} on {os.cpu_count()} {platform.machine()} cores; "
        f"Python {platform.python_version()}, {libraries}.\n",
        "| Work | | | Ratio | Goal |",
        "|---|--:|--:|--:|---|",
    ]
    print(*lines, sep="\n")
    for part in selected or PARTS:
        for row in PARTS[part].generate_rows():
            lines.append(f"| {' | '.join(row)} |")
            print(lines[-1], flush=True)
    if not selected:
        page = PAGE.read_text(encoding="utf-8")
        PAGE.write_text(TABLE.sub(lambda _: "\n".join([*lines, ""]), page), encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
