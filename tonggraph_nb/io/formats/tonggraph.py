"""Read TongGraph's SQLite schema, preserving its ids.

SQLite creates files beside a WAL database even to read it, so this module opens a copy of the
database and its log. The log has the latest commits of any process that has the file open.
"""

import re
import shutil
import sqlite3
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from tonggraph_nb.errors import FormatError, ModelError, emit_warning
from tonggraph_nb.io import limits
from tonggraph_nb.io.parsing.tokens import parse_numbers
from tonggraph_nb.model import building, owners
from tonggraph_nb.model.evidence import add_evidence
from tonggraph_nb.model.model import Collection, Model
from tonggraph_nb.model.names import get_default_name
from tonggraph_nb.model.reachability import check_acyclic
from tonggraph_nb.model.records import (
    BINARY_STATES,
    JsonValue,
    Posterior,
    TraceRecord,
    VariableId,
)
from tonggraph_nb.model.results import STALE_EPOCH
from tonggraph_nb.model.values import parse_state_weights, validate_count

STORAGE_FORMAT = "tonggraph-sqlite-v1"
_ESCAPES = {"\\": "\\", "n": "\n", "t": "\t", "r": "\r"}
_PARSER_BY_TYPE: dict[str, Callable[[str], JsonValue]] = {
    "bool": {"true": True, "false": False}.__getitem__,
    "int": int,
    "float": float,
    "string": str,
}


def read_model(path: Path) -> Model:
    with tempfile.TemporaryDirectory() as directory:
        copy_path = Path(directory, "copy.db")
        shutil.copyfile(path, copy_path)
        for suffix in ("-wal", "-journal"):
            if (log_path := Path(f"{path.resolve()}{suffix}")).exists():
                shutil.copyfile(log_path, f"{copy_path}{suffix}")
        with closing(sqlite3.connect(copy_path)) as connection:
            reader = _DatabaseReader(connection, path.name)
            try:
                return reader.read_model()
            except ModelError as error:
                raise FormatError(f"{reader.location}: {error}") from None
            except (sqlite3.Error, ValueError, TypeError, LookupError, AttributeError) as error:
                raise FormatError(f"{reader.location}: The file is corrupt ({error}).") from None


class _DatabaseReader:
    def __init__(self, connection: sqlite3.Connection, file_name: str) -> None:
        self._connection, self._file_name, self._model = connection, file_name, Model()
        self.location = file_name
        """The file, table and row that are being read, for error messages."""

    def read_model(self) -> Model:
        self._check_schema()
        with self._model.transaction():
            self._read_owners()
            self._read_variables()
            self._read_factors()
            self._read_evidence()
            self._read_results()
        return self._model

    def _iterate_rows(
        self, table: str, columns: str, collection: Collection | None = None
    ) -> Iterator[tuple[Any, ...]]:
        """Yield rows in key order. The next record added to `collection` gets the row's id."""
        for row in self._connection.execute(f"SELECT {columns} FROM {table} ORDER BY 1, 2"):
            self.location = f"{self._file_name}, table {table}, row {row[0]}"
            if collection:
                id = validate_count(row[0], "An id", self._model.next_id[collection])
                if collection in ("variables", "factors") and id >= limits.MAX_VARIABLES:
                    raise ModelError(f"The id exceeds the limit of {limits.MAX_VARIABLES:,}.")
                self._model.next_id[collection] = id
            yield row
        self.location = self._file_name

    def _check_schema(self) -> None:
        (integrity_status,) = self._connection.execute("PRAGMA quick_check").fetchone()
        if integrity_status != "ok":
            raise ValueError(integrity_status)
        storage_format = None
        if self._connection.execute("PRAGMA table_info(metadata)").fetchone():
            metadata = dict(self._iterate_rows("metadata", "key, value"))
            storage_format = metadata.get("storage_format")
        if storage_format != STORAGE_FORMAT:
            (application_id,) = self._connection.execute("PRAGMA application_id").fetchone()
            raise ModelError(
                f"Unknown SQLite schema: {application_id=}, {storage_format=}. Expected a "
                f"tonggraph_nb file, or a TongGraph file with storage_format={STORAGE_FORMAT!r}."
            )

    def _read_owners(self) -> None:
        model = self._model
        columns = "id, external_id, labels, properties"
        for _, external_id, label_text, properties in self._iterate_rows("nodes", columns, "nodes"):
            labels = map(_decode_escapes, _split_lines(label_text))
            owners.add_node(model, external_id, labels, _parse_properties(properties))
        columns = "id, source, target, edge_type, properties"
        for row in self._iterate_rows("edges", columns, "edges"):
            _, source, target, edge_type, properties = row
            owners.add_edge(model, source, target, edge_type, _parse_properties(properties))

    def _read_variables(self) -> None:
        model, states_by_id = self._model, defaultdict(list)
        columns = "variable_id, state_index, state"
        for id, _, state in self._iterate_rows("variable_states", columns):
            states_by_id[id].append(state)
        count_by_owner = Counter(row[1] for row in self._iterate_rows("variables", "id, owner_id"))
        columns = "id, owner_id, domain, prior, posterior"
        for id, owner_id, domain, *texts in self._iterate_rows("variables", columns, "variables"):
            states = tuple(states_by_id[id]) or (BINARY_STATES if domain == "binary" else ())
            name = get_default_name(id)
            if owner_id is not None:
                name = f"{model.nodes[owners.find_node(model, owner_id)].external_id}"
                name += f".{id}" * (count_by_owner[owner_id] > 1)
            while model.variables.get_id_by_name(name) is not None:
                name += "_"
            prior, posterior = (_parse_distribution(states, text) for text in texts)
            building.add_variable(model, None, owner_id, prior, posterior, states, name=name)

    def _read_factors(self) -> None:
        model, non_cpd_ids = self._model, []
        columns = "factor_id, variables, values_text, is_cpd"
        for id, scope, text, is_cpd in self._iterate_rows("factor_tables", columns, "factors"):
            child, *parents = model.variables.find_ids(map(int, scope.split(",")))
            values = parse_numbers(text.split(","))
            if not is_cpd:
                building.add_factor_table(model, [child, *parents], values)
            elif _can_add_cpd(model, child, parents):
                building.add_cpd(model, child, parents, values, keep_prior=True)
            else:
                building.add_factor_table(model, [*parents, child], values)
                non_cpd_ids.append(id)
        if non_cpd_ids:
            emit_warning(
                f"{self._file_name}: {len(non_cpd_ids)} CPDs, starting with factor "
                f"{non_cpd_ids[0]}, duplicate a child or create a cycle. They were read as plain "
                "factors, which give the same posteriors."
            )

    def _read_evidence(self) -> None:
        skipped_count = 0
        columns = "id, variable_id, payload"
        for _, variable_id, payload in self._iterate_rows("evidence", columns, "evidence"):
            if isinstance(state := _parse_properties(payload).get("state"), str):
                add_evidence(self._model, variable_id, state)
            else:
                skipped_count += 1
        if skipped_count:
            emit_warning(
                f"{self._file_name}: {skipped_count} evidence records have no state. TongGraph's "
                "inference ignores them, and they were skipped."
            )

    def _read_results(self) -> None:
        model = self._model
        for id, text in self._iterate_rows("latest_posteriors", "variable_id, values_text"):
            variable = model.variables.find_record(id)
            weights = parse_state_weights(variable, parse_numbers(text.split(",")), "posterior")
            posterior = Posterior(variable.states, tuple(weights.tolist()), STALE_EPOCH)
            model.put("posteriors", id, posterior)
        for id, payload in self._iterate_rows("traces", "id, payload", "traces"):
            trace = TraceRecord(id, _parse_properties(payload), np.zeros(0))
            model.put("traces", model.allocate_id("traces"), trace)


def _can_add_cpd(model: Model, child: VariableId, parents: list[VariableId]) -> bool:
    try:
        check_acyclic(model, child, parents)
    except ModelError:
        return False
    return child not in model.factors.cpd_id_by_child


def _parse_distribution(states: tuple[str, ...], text: str) -> Any:
    """Return unvalidated weights. As in TongGraph, a missing state is 0; other keys are ignored."""
    properties = _parse_properties(text)
    if not properties.keys().isdisjoint(states):
        return [properties.get(state, 0) for state in states]
    return {"p": properties["p"]} if "p" in properties and states == BINARY_STATES else None


def _split_lines(text: str) -> list[str]:
    return text.split("\n") if text else []


def _parse_properties(text: str) -> dict[str, JsonValue]:
    """Parse lines of a key, a type name and a value, separated by tabs."""
    fields = (line.split("\t") for line in _split_lines(text))
    return {
        _decode_escapes(key): _PARSER_BY_TYPE[type_name](_decode_escapes(value))
        for key, type_name, value in fields
    }


def _decode_escapes(text: str) -> str:
    return re.sub(r"\\([\\ntr])", lambda match: _ESCAPES[match[1]], text)
