"""Format version 1: the SQL schema, and the conversion between records and rows.

Arrays are little-endian blobs of float64 or int64. Lists and mappings are JSON.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import batched, pairwise

import numpy as np

from tonggraph_nb.model.builder import (
    insert_factors,
    insert_variable_records,
    insert_variables,
    validate_scopes,
)
from tonggraph_nb.model.model import Collection, Model, Record, RecordKey
from tonggraph_nb.model.names import get_default_name
from tonggraph_nb.model.ragged import RaggedArray, compute_offsets
from tonggraph_nb.model.records import (
    Edge,
    Evidence,
    Floats,
    Ints,
    Node,
    Posterior,
    TraceRecord,
    Variable,
)
from tonggraph_nb.model.values import validate_numbers

type Row = tuple[int | float | str | bytes | None, ...]

SCHEMA = {
    "counters": "name TEXT PRIMARY KEY, value INTEGER NOT NULL",
    "nodes": "id INTEGER PRIMARY KEY, external_id TEXT, labels TEXT, properties TEXT",
    "edges": "id INTEGER PRIMARY KEY, source INTEGER, target INTEGER, type TEXT, properties TEXT",
    "variables": "id INTEGER PRIMARY KEY, name TEXT, domain TEXT, states TEXT, owner INTEGER,"
    " prior BLOB, posterior BLOB, label TEXT",
    "factors": "id INTEGER PRIMARY KEY, is_cpd INTEGER, scope BLOB, cells BLOB",
    "evidence": "variable INTEGER PRIMARY KEY, id INTEGER, state TEXT, weights BLOB",
    "positions": "kind TEXT, id INTEGER, x REAL, y REAL, PRIMARY KEY (kind, id)",
    "posteriors": "variable INTEGER PRIMARY KEY, states TEXT, probabilities BLOB, epoch INTEGER",
    "traces": "id INTEGER PRIMARY KEY, payload TEXT, residuals BLOB",
}
_KEY_CONDITIONS = {
    "evidence": "variable = ?",
    "posteriors": "variable = ?",
    "positions": "kind = ? AND id = ?",
}
# Rows for each `executemany`: enough to amortise the call, and few enough to need little memory.
_BATCH_SIZE = 1_000
_ITEM_BYTES = 8


def write_rows(
    connection: sqlite3.Connection, model: Model, collection: Collection, keys: Iterable[RecordKey]
) -> None:
    """Replace or delete the row of each of `keys`, so that it matches the model."""
    records = getattr(model, collection)
    present_keys: list[RecordKey] = []
    deleted_keys: list[RecordKey] = []
    for key in keys:
        (present_keys if key in records else deleted_keys).append(key)
    if deleted_keys:
        condition = _KEY_CONDITIONS.get(collection, "id = ?")
        connection.executemany(
            f"DELETE FROM {collection} WHERE {condition}", map(_encode_key, deleted_keys)
        )
    for batch in batched(present_keys, _BATCH_SIZE, strict=False):
        if collection == "factors":
            rows = _encode_factors(model, np.array(batch))
        else:
            rows = [_encode_record(key, records[key]) for key in batch]
        placeholders = ", ".join("?" * len(rows[0]))
        connection.executemany(f"REPLACE INTO {collection} VALUES ({placeholders})", rows)


def _encode_key(key: RecordKey) -> Row:
    return key if isinstance(key, tuple) else (key,)


def _encode_factors(model: Model, ids: Ints) -> list[Row]:
    """Encode factors from their columns, which is much faster than building their records."""

    def encode_column[Scalar: np.generic](column: RaggedArray[Scalar], dtype: str) -> list[bytes]:
        data = column.gather(ids).astype(dtype, copy=False).tobytes()
        offsets = _ITEM_BYTES * compute_offsets(column.length[ids])
        return [data[start:end] for start, end in pairwise(offsets.tolist())]

    factors = model.factors
    scopes, tables = encode_column(factors.scopes, "<i8"), encode_column(factors.tables, "<f8")
    return list(zip(ids.tolist(), factors.is_cpd[ids].tolist(), scopes, tables, strict=True))


def _encode_record(key: RecordKey, record: Record) -> Row:
    match record:
        case Node(id, external_id, labels, properties):
            return id, external_id, json.dumps(labels), json.dumps(properties)
        case Edge(id, source, target, edge_type, properties):
            return id, source, target, edge_type, json.dumps(properties)
        case Variable(variable_id, name, domain, states, owner_id, prior, posterior, label):
            stored_name = None if name == get_default_name(variable_id) else name
            blobs = _encode_floats(prior), _encode_floats(posterior)
            return variable_id, stored_name, domain, json.dumps(states), owner_id, *blobs, label
        case Evidence(evidence_id, variable_id, state, weights):
            return variable_id, evidence_id, state, _encode_floats(weights)
        case Posterior(states, probabilities, epoch):
            return *_encode_key(key), json.dumps(states), _encode_floats(probabilities), epoch
        case TraceRecord(id, payload, residuals):
            return id, json.dumps(payload), _encode_floats(residuals)
        case (x, y):
            return *_encode_key(key), x, y
        case _:
            raise TypeError(f"Cannot encode a record of type {type(record).__name__}.")


def _encode_floats(values: Sequence[float] | Floats | None) -> bytes | None:
    return None if values is None else np.asarray(values, dtype="<f8").tobytes()


def read_rows(connection: sqlite3.Connection, model: Model) -> None:
    """Load an empty model. An invalid row raises ValueError, TypeError or LookupError."""

    def select_rows(table: Collection) -> sqlite3.Cursor:
        return connection.execute(f"SELECT * FROM {table} ORDER BY 1")

    for id, external_id, labels, properties in select_rows("nodes"):
        node = Node(id, external_id, tuple(json.loads(labels)), json.loads(properties))
        model.assign_record("nodes", id, node)
    for id, source, target, edge_type, properties in select_rows("edges"):
        endpoints = model.nodes[source].id, model.nodes[target].id
        model.assign_record("edges", id, Edge(id, *endpoints, edge_type, json.loads(properties)))
    _read_variables(select_rows("variables"), model)
    _read_factors(select_rows("factors"), model)
    for variable_id, id, state, blob in select_rows("evidence"):
        weights = _decode_weights(blob, len(model.variables.find_record(variable_id).states))
        model.evidence[variable_id] = Evidence(id, variable_id, state, weights)
    for kind, id, x, y in select_rows("positions"):
        model.positions[kind, id] = (float(x), float(y))
    for variable_id, states_json, blob, epoch in select_rows("posteriors"):
        states = tuple(json.loads(states_json))
        model.posteriors[variable_id] = Posterior(states, _decode_weights(blob, len(states)), epoch)
    for id, payload, residuals in select_rows("traces"):
        model.traces[id] = TraceRecord(id, json.loads(payload), np.frombuffer(residuals, "<f8"))


def _read_variables(cursor: sqlite3.Cursor, model: Model) -> None:
    """Insert variables with only a domain and a prior as columns, and the others as records."""
    groups: defaultdict[tuple[str, str, bool], list[tuple[int, bytes]]] = defaultdict(list)
    records = []
    for id, name, domain, states_json, owner_id, prior, posterior, label in cursor:
        if name is owner_id is posterior is label is None:
            groups[domain, states_json, prior is not None].append((id, prior))
            continue
        prior, posterior = (
            tuple(np.frombuffer(blob, "<f8").tolist()) if blob else None
            for blob in (prior, posterior)
        )
        name, states = name or get_default_name(id), tuple(json.loads(states_json))
        records.append(Variable(id, name, domain, states, owner_id, prior, posterior, label))
    insert_variable_records(model, records)
    for (domain, states_json, has_prior), rows in groups.items():
        ids, blobs = zip(*rows, strict=True)
        priors = np.frombuffer(b"".join(blobs), "<f8").reshape(len(ids), -1) if has_prior else None
        states = tuple(json.loads(states_json))
        insert_variables(model, len(ids), (domain, states), priors, ids=np.array(ids))


def _read_factors(cursor: sqlite3.Cursor, model: Model) -> None:
    # Appending to columns frees each row at once, which spares the garbage collector.
    ids, is_cpd, scope_blobs, table_blobs = [], [], [], []
    for id, cpd_flag, scope_blob, table_blob in cursor:
        ids.append(id)
        is_cpd.append(cpd_flag)
        scope_blobs.append(scope_blob)
        table_blobs.append(table_blob)
    if not ids:
        return
    arities = np.fromiter(map(len, scope_blobs), np.int64) // _ITEM_BYTES
    scopes = validate_scopes(model, arities, np.frombuffer(b"".join(scope_blobs), "<i8"))
    byte_counts = np.fromiter(map(len, table_blobs), np.int64)
    if (is_mismatched := byte_counts != _ITEM_BYTES * scopes.entry_counts).any():
        raise ValueError(f"factor {ids[is_mismatched.argmax()]} has the wrong number of values")
    entries = np.frombuffer(b"".join(table_blobs), "<f8")
    insert_factors(model, scopes, entries, np.array(is_cpd, bool), ids=np.array(ids))


def _decode_weights(blob: bytes, count: int) -> tuple[float, ...]:
    if len(blob) != _ITEM_BYTES * count:
        raise ValueError(f"expected {count} float64 weights, got {len(blob)} bytes")
    return tuple(validate_numbers(np.frombuffer(blob, "<f8"), "its values").tolist())
