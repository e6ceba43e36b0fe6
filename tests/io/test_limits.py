"""Files that exceed a size limit are rejected before the memory is allocated."""

import gzip
import json
import subprocess
import sys
import zipfile

import openpyxl
import pytest

import tonggraph_nb as tg
from tests.support.samples import build_garden
from tonggraph_nb.io import limits

MEMORY_LIMITED_READER = """
import json, pathlib, resource, sys
import chardet, openpyxl, tonggraph_nb as tg
from tonggraph_nb import examples

graph, messages = examples.load("sprinkler"), {}
used_bytes = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used_bytes + 120 * 2**20,) * 2)
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        tg.read_table(graph, 0, path) if path.suffix in (".csv", ".xlsx") else tg.read(path)
    except tg.FormatError as error:
        messages[path.name] = str(error)
print(json.dumps(messages))
"""


def make_bif(parent_count, child_count=1):
    names = [f"p{index}" for index in range(parent_count)]
    lines = [f"variable {name} {{ type discrete [2] {{a, b}}; }}" for name in names]
    for child in range(child_count):
        lines.append(f"variable c{child} {{ type discrete [2] {{a, b}}; }}")
        lines.append(f"probability (c{child} | {', '.join(names)}) {{ default 0.5, 0.5; }}")
    return "\n".join(lines)


def make_noisy_max_xdsl(parent_count):
    states, names = '<state id="a"/><state id="b"/>', [f"p{index}" for index in range(parent_count)]
    roots = [f'<cpt id="{name}">{states}<probabilities>1 0</probabilities></cpt>' for name in names]
    return (
        f'<smile><nodes>{"".join(roots)}<noisymax id="c">{states}'
        f"<parents>{' '.join(names)}</parents><strengths>{'0 1 ' * parent_count}</strengths>"
        f"<parameters>{'0 1 ' * (2 * parent_count + 1)}</parameters></noisymax></nodes></smile>"
    )


NET_TEMPLATE = 'node A { states = ("a"); } potential (A) { data = %s; }'
NESTED_ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
OVERSIZED_FILES = {
    "default.bif": (make_bif(40), "limit of 20,000,000"),
    "together.bif": (make_bif(17, child_count=100), "limit of 20,000,000"),
    "scope.bif": (make_bif(2000), "limit is 63"),
    "gate.xdsl": (make_noisy_max_xdsl(30), "limit of 20,000,000"),
    "variables.uai": ("MARKOV 9000000000 2 2", "2,000,000 variables"),
    "states.uai": ("MARKOV 1 9000000000 0", "limit is 100,000"),
    "all_states.uai": ("MARKOV 9000 " + "90000 " * 9000 + "0", "states in total"),
    "cells.uai": ("MARKOV 2 90000 90000 1 2 0 1 8100000000 1", "limit of 20,000,000"),
    "googol.uai": (
        f"MARKOV 63 {'100000 ' * 63} 1 63 {' '.join(map(str, range(63)))}",
        "e+315 cells",
    ),
    "deep.net": (NET_TEMPLATE % ("(" * 10**5 + "1" + ")" * 10**5), "nest deeper"),
    "deep.xml": ("<BIF>" * 10**6, "nest deeper"),
    "wide.xml": ("<BIF>" + "<a/>" * 4 * 10**6, "4,000,000 XML elements"),
    "laughs.xml": (
        f'<!DOCTYPE BIF [<!ENTITY e0 "ha">{NESTED_ENTITIES}]><BIF>&e9;</BIF>',
        "not expanded",
    ),
    "cells.csv": ("," * 10**7, "5,000,000 cells"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space as Linux does")
@pytest.mark.slow
def test_oversized_files_are_rejected_under_an_address_space_limit(tmp_path):
    expected = {name: cause for name, (_, cause) in OVERSIZED_FILES.items()}
    for name, (text, _) in OVERSIZED_FILES.items():
        (tmp_path / name).write_text(text)
    spaces = b" " * 2**20
    for name in ("bomb.bif.gz", "bomb.db.gz"):
        (tmp_path / name).write_bytes(gzip.compress(spaces) * 2000)
    with (tmp_path / "huge.net").open("wb") as sparse:
        sparse.truncate(2**28)
    with zipfile.ZipFile(
        tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr("xl/sharedStrings.xml", spaces * 65)
    expected |= dict.fromkeys(["bomb.bif.gz", "bomb.db.gz", "huge.net", "bomb.xlsx"], "64 MiB")
    workbook = openpyxl.Workbook()
    for row in range(1, 2000):
        workbook.active.cell(row, 16_000, 1)
    workbook.save(tmp_path / "far.xlsx")
    expected["far.xlsx"] = "5,000,000 cells"
    messages = json.loads(
        subprocess.check_output([sys.executable, "-c", MEMORY_LIMITED_READER, tmp_path])
    )
    assert {name: cause for name, cause in expected.items() if cause not in messages[name]} == {}


@pytest.mark.parametrize("limit", ["MAX_CELLS", "MAX_FILE_BYTES", "MAX_VARIABLES", "MAX_STATES"])
def test_write_rejects_a_model_that_exceeds_the_read_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(tg.FormatError, match=r"limit.*\.db file"):
        tg.write(build_garden(), tmp_path / "a.bif")
    assert not list(tmp_path.iterdir())
