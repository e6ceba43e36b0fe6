"""Truncated and mutated copies of the sample files either load or raise `FormatError`."""

import gzip
import random
import re

import pytest

import tonggraph_nb as tg
from tests.support.reference import DATA
from tests.support.samples import SAMPLES, build_garden, summarize_graph

pytestmark = pytest.mark.filterwarnings("ignore::tonggraph_nb.ModelWarning")

TEXT_FILES = [*sorted(SAMPLES.glob("ga*")), DATA / "cases/with_parents.uai"]
INSERTED_TOKENS = [bytes([byte]) for byte in b'(){}[];,|"<>&=%#\\/* \n\0\xff-09e.']
INSERTED_TOKENS += [b"", b"9" * 30, b"1e999", b"nan", b"/*", b"0"]


def generate_mutations(data, count):
    rng = random.Random(0)
    token_spans = [match.span() for match in re.finditer(rb"[\w.]+|\n[^\n]*", data)]
    for _ in range(count):
        offset = rng.randrange(len(data))
        start, end = rng.choice([(offset, offset), (offset, offset + 1), rng.choice(token_spans)])
        copied_token = data[slice(*rng.choice(token_spans))]
        yield data[:start] + rng.choice([copied_token, rng.choice(INSERTED_TOKENS)]) + data[end:]


def generate_byte_corruptions(data, count):
    """Yield copies with one byte replaced. Zero bytes, which are mostly padding, are skipped."""
    rng, nonzero_offsets = random.Random(0), [offset for offset, byte in enumerate(data) if byte]
    for offset in rng.choices(nonzero_offsets, k=count):
        yield data[:offset] + bytes([rng.randrange(256)]) + data[offset + 1 :]


def load_variants(path, variants, read_file=tg.read):
    """Yield the graph for each variant, or None if it raises `FormatError`."""
    for data in variants:
        path.write_bytes(data)
        try:
            yield read_file(path)
        except tg.FormatError as error:
            assert path.name in str(error)  # noqa: PT017
            yield None


@pytest.mark.slow
@pytest.mark.parametrize("source", TEXT_FILES, ids=lambda path: path.name)
def test_truncated_file_is_rejected_or_loads_the_complete_model(tmp_path, source):
    data, expected = source.read_bytes(), summarize_graph(tg.read(source))
    # Nothing marks the end of a UAI file, so truncation in its last number is undetectable.
    ends = range(data.rindex(b" ") if source.suffix == ".uai" else len(data))
    for graph in load_variants(tmp_path / source.name, (data[:end] for end in ends)):
        assert graph is None or summarize_graph(graph) == expected


@pytest.mark.slow
@pytest.mark.parametrize("source", TEXT_FILES, ids=lambda path: path.name)
def test_mutated_text_is_rejected_or_has_normalized_cpds(tmp_path, source):
    graphs = list(
        load_variants(tmp_path / source.name, generate_mutations(source.read_bytes(), 600))
    )
    assert None in graphs
    for graph in filter(None, graphs):
        for factor in graph.factors():
            assert not factor.is_cpd or abs(factor.rows.sum(axis=1) - 1).max() < 1e-12


@pytest.mark.parametrize("name", ["a.uai", "a.bif.gz", "a.db", "greenhouse.db"])
def test_corrupt_bytes_raise_only_format_error(tmp_path, name):
    path = tmp_path / name
    if name != "greenhouse.db":
        tg.write(build_garden(), path)
    data = (path if path.exists() else SAMPLES / name).read_bytes()
    truncations = [data[:end] for end in range(0, len(data), len(data) // 20)]
    assert None in list(load_variants(path, [*truncations, *generate_byte_corruptions(data, 200)]))


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.csv.gz"])
def test_corrupt_sheets_raise_only_format_error(tmp_path, name):
    graph, path = build_garden(), tmp_path / name
    tg.write_table(graph, "Sprout", path)
    data = path.read_bytes()
    variants = [
        *generate_mutations(data, 150),
        *(data[:end] for end in range(0, len(data), len(data) // 20)),
    ]

    def read_table(path):
        tg.read_table(graph, "Sprout", path)
        return graph

    assert None in list(load_variants(path, variants, read_table))


def test_gzip_checksum_mismatch_is_rejected(tmp_path):
    data = gzip.compress((SAMPLES / "garden.bif").read_bytes())
    (tmp_path / "a.bif.gz").write_bytes(data[:-8] + bytes(4) + data[-4:])
    with pytest.raises(tg.FormatError, match="corrupt gzip"):
        tg.read(tmp_path / "a.bif.gz")
