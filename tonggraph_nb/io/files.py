"""Read and write model files. The suffix of the path selects the format."""

import os
from pathlib import Path

from tonggraph_nb.errors import FormatError, format_list
from tonggraph_nb.graph import Graph
from tonggraph_nb.io import disk
from tonggraph_nb.io.formats import database, export, uai_evidence
from tonggraph_nb.io.formats.registry import FORMAT_BY_SUFFIX, FORMATS
from tonggraph_nb.io.parsing.source import SourceFile

FilePath = str | os.PathLike[str]

WRITABLE_FORMATS = {
    database.SUFFIXES[0]: "SQLite",
    **{format.suffixes[0]: format.name for format in FORMATS},
}
"""The name of each format, by its default suffix."""
READABLE_SUFFIXES = tuple(dict.fromkeys([*WRITABLE_FORMATS, *FORMAT_BY_SUFFIX, *database.SUFFIXES]))
"""All suffixes, defaults first. Each is case-insensitive, and may be followed by `.gz`."""

_UNSUPPORTED_SUFFIX_HINTS = {
    ".evid": " Pass it as evidence=, with its .uai model.",
    **dict.fromkeys((".csv", ".xlsx"), " For one table, use read_table or write_table."),
}


def read(
    path: FilePath,
    *,
    evidence: FilePath | None = None,
    normalize: bool = False,
    encoding: str | None = None,
) -> Graph:
    """Read a model file into a new in-memory graph.

    Parameters
    ----------
    path : str or path-like
        A BIF, Hugin NET, XMLBIF, GeNIe XDSL, UAI or SQLite file, optionally gzipped. The suffix
        selects the format, and is case-insensitive.
    evidence : str or path-like, optional
        The `.evid` file of a UAI model, whose observations become the stored evidence.
    normalize : bool, default False
        Scale each CPD row to sum to 1, whatever its sum. By default, a row whose sum differs
        from 1 by more than 0.02 is an error.
    encoding : str, optional
        The encoding of a text file, such as `"cp1250"`. By default it is detected, or taken from
        the XML declaration.

    Returns
    -------
    Graph
        The model. Editing it does not modify the file.

    Raises
    ------
    FormatError
        If the suffix is unknown, or the file is invalid or exceeds a size limit. For a syntax or
        value error, the message includes the file name and the line number.
    OSError
        If the file cannot be opened.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import tonggraph_nb as tg
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "coin.uai")
    ...     _ = path.write_text("BAYES 1 2 1 1 0 2 0.3 0.7")
    ...     graph = tg.read(path)
    >>> graph.get_factor("0").values
    [0.3, 0.7]
    """
    model_path = Path(path).expanduser()
    suffix = _validate_suffix(model_path, has_evidence=evidence is not None)
    if suffix in database.SUFFIXES:
        return Graph.from_model(database.read_model(model_path))
    model = FORMAT_BY_SUFFIX[suffix].parse_model(_read_source(model_path, encoding), normalize)
    if evidence is not None:
        uai_evidence.load_evidence(_read_source(Path(evidence).expanduser()), model)
    return Graph.from_model(model)


def write(graph: Graph, path: FilePath, *, evidence: FilePath | None = None) -> None:
    """Write a graph to a model file, replacing any existing file atomically.

    Names and table values are preserved exactly.

    Parameters
    ----------
    graph : Graph
        The model to write.
    path : str or path-like
        The destination. Its suffix selects the format: `.bif`, `.net`, `.xmlbif`, `.xdsl`, `.uai`,
        `.db` or an alternative suffix of one of these. A final `.gz` compresses the file.
    evidence : str or path-like, optional
        An `.evid` file to write the stored evidence to. Only for a UAI model.

    Raises
    ------
    FormatError
        If the suffix is unknown, the format cannot represent a name or factor of the model, or
        the write would replace another program's database or, at `evidence`, other content.
    OSError
        If the file cannot be written.

    Warns
    -----
    ModelWarning
        If the format omits other data, such as stored evidence or owner nodes.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import tonggraph_nb as tg
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "sprinkler.bif.gz")
    ...     tg.write(tg.examples.load("sprinkler"), path)
    ...     tg.read(path).get_parents("Rain")
    ['Cloudy']
    """
    model_path = Path(path).expanduser()
    evidence_path = None if evidence is None else Path(evidence).expanduser()
    suffix = _validate_suffix(model_path, has_evidence=evidence_path is not None)
    model = graph.model
    if evidence_path is not None:
        _check_evidence_path(evidence_path, model_path)
    if suffix in database.SUFFIXES:
        database.write_model(model, model_path)
        return
    format = FORMAT_BY_SUFFIX[suffix]
    if graph.path and graph.path.resolve() == model_path.resolve():
        raise FormatError(
            f"{model_path.name} is the graph's own SQLite file, which {format.name} text would "
            "replace. Pass another path."
        )
    with model.lock:
        export.check_size_limits(model, format.name)
        text_by_path = {model_path: format.render_model(model)}
        if evidence_path is not None:
            text_by_path[evidence_path] = uai_evidence.render_evidence(model)
        export.warn_of_omissions(model, model_path.name, includes_evidence=evidence is not None)
    disk.write_all({target: text.encode() for target, text in text_by_path.items()})


def _read_source(path: Path, encoding: str | None = None) -> SourceFile:
    return SourceFile(disk.read_bytes(path), path.name, encoding)


def _check_evidence_path(path: Path, model_path: Path) -> None:
    """Reject an `evidence` path at which writing would replace anything but UAI evidence."""
    if path.resolve() == model_path.resolve():
        cause = f"is the model file {model_path.name} itself"
    elif (
        disk.get_format_suffix(path) in READABLE_SUFFIXES
        or disk.get_format_suffix(path.resolve()) in READABLE_SUFFIXES
    ):
        cause = "is the path of a model file"
    elif path.exists() and not uai_evidence.is_evidence(_read_source(path)):
        cause = "is an existing file that does not contain UAI evidence"
    else:
        return
    raise FormatError(
        f"evidence={str(path)!r} {cause}. Pass another path, such as '{model_path.name}.evid'."
    )


def _validate_suffix(path: Path, has_evidence: bool) -> str:
    """Return the format suffix of `path`, which must be `.uai` if there is an evidence file."""
    suffix = disk.get_format_suffix(path)
    if suffix not in READABLE_SUFFIXES:
        raise FormatError(
            f"{path.name} does not have a model file suffix: {format_list(READABLE_SUFFIXES)}."
            + _UNSUPPORTED_SUFFIX_HINTS.get(suffix, "")
        )
    if has_evidence and suffix != ".uai":
        raise FormatError(f"evidence= requires a .uai model, got {path.name}.")
    return suffix
