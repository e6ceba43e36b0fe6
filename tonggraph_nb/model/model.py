"""The mutable model: several collections of records, which change only inside transactions.

Every edit reduces to `put`, which replaces one record and journals the old one, or to a bulk
insertion by `builder`. The journal drives rollback, the store's writes, and undo.

An interrupt can leave one record partially assigned. Rollback therefore overwrites records
without relying on any index, and then rebuilds the indexes from the records.
"""

import pickle
import threading
import uuid
import weakref
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol, Self, get_args, overload

import networkx as nx

from tonggraph_nb.model.factors import Factors
from tonggraph_nb.model.records import (
    Edge,
    Evidence,
    FactorId,
    FactorTable,
    Node,
    NodeKey,
    Position,
    Posterior,
    TraceRecord,
    Variable,
    VariableId,
)
from tonggraph_nb.model.snapshot import Snapshot, create_snapshot
from tonggraph_nb.model.transaction import Transaction
from tonggraph_nb.model.variables import Variables

type Collection = Literal[
    "nodes", "edges", "variables", "factors", "evidence", "positions", "posteriors", "traces"
]
COLLECTIONS: tuple[Collection, ...] = get_args(Collection.__value__)
type RecordKey = int | NodeKey
type Record = Node | Edge | Variable | FactorTable | Evidence | Position | Posterior | TraceRecord

_TRANSIENT_ATTRIBUTES = frozenset(
    {"instance_id", "storage", "lock", "journal", "depth", "listeners", "_snapshot"}
)


class Change(NamedTuple):
    """A journal entry: the records under `keys` changed, and each was `old` (None if absent).

    `keys` is a `range` for a bulk insertion, and otherwise has one key.
    """

    collection: Collection
    keys: Sequence[RecordKey]
    old: Record | None


type Listener = Callable[[list[Change]], object]
type Savepoint = tuple[int, int, int, dict[str, int]]
"""The depth, journal length, epoch and `next_id` at the start of a transaction."""


class Storage(Protocol):
    """Makes transactions durable."""

    def write(self, changes: list[Change], receipt: list[object]) -> None:
        """Commit `changes`, and append to `receipt` atomically with the commit."""

    def finish_write(self, is_committed: bool) -> None:
        """Clean up after `write`, wherever it stopped. Idempotent, and raises no error."""


class Model:
    """The state behind a `Graph`: its records, their indexes, and the open transactions."""

    def __init__(self) -> None:
        self.nodes: dict[int, Node] = {}
        self.edges: dict[int, Edge] = {}
        self.variables = Variables()
        self.factors = Factors()
        self.evidence: dict[VariableId, Evidence] = {}
        self.positions: dict[NodeKey, Position] = {}
        self.posteriors: dict[VariableId, Posterior] = {}
        self.traces: dict[int, TraceRecord] = {}
        self.next_id = dict.fromkeys(
            ("nodes", "edges", "variables", "factors", "evidence", "traces"), 0
        )
        self.instance_id = uuid.uuid4()
        """Distinguishes this model from its copies."""
        self.epoch = 0
        """Increases with each edit that can change a posterior."""
        self.owner_graph: nx.MultiGraph[int] = nx.MultiGraph()
        self.external_ids: dict[str, int] = {}
        self.storage: Storage | None = None
        self.lock = threading.RLock()
        """JupyterLab delivers widget events on another thread than the one that runs cells."""
        self.journal: list[Change] = []
        """The changes of the open transactions."""
        self.depth = 0
        """The number of open transactions."""
        self.listeners: list[weakref.WeakMethod[Listener]] = []
        """Replaced and never mutated, so that it can be iterated without the lock."""
        self._highest_epoch = 0
        self._snapshot: Snapshot | None = None

    def __getstate__(self) -> dict[str, object]:
        """Return a deep copy of the records, without the storage or the listeners.

        It is copied under the lock, because the caller reads it while other threads may edit.
        """
        with self.lock:
            state = {
                name: value
                for name, value in vars(self).items()
                if name not in _TRANSIENT_ATTRIBUTES
            }
            serialized = pickle.dumps(state)
        return pickle.loads(serialized)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        """Avoid copying the result of `__getstate__` a second time."""
        duplicate = type(self)()
        duplicate.__setstate__(self.__getstate__())
        return duplicate

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(vars(Model()), **state)

    def get_snapshot(self) -> Snapshot:
        """Return a snapshot of all variables and factors, cached until one of them changes."""
        with self.lock:
            if self._snapshot is None:
                self._snapshot = create_snapshot(
                    self, self.variables.get_ids(), self.factors.get_ids()
                )
            return self._snapshot

    @property
    def in_transaction(self) -> bool:
        """Whether this thread is inside a transaction."""
        return self.get_lock_count() > 0 and self.depth > 0

    def get_lock_count(self) -> int:
        """Return how many times this thread has acquired `lock` without releasing it."""
        return self.lock._recursion_count()  # type: ignore[attr-defined]

    def allocate_id(self, collection: Collection, count: int = 1) -> int:
        """Allocate `count` consecutive ids, and return the first."""
        self.next_id[collection] += count
        return self.next_id[collection] - count

    def transaction(self) -> AbstractContextManager[None, None]:
        """Return a context manager that makes the edits inside it atomic. Transactions nest."""
        return Transaction(self)

    def create_savepoint(self) -> Savepoint:
        return self.depth, len(self.journal), self.epoch, self.next_id.copy()

    def roll_back(self, savepoint: Savepoint, release_ids: bool) -> None:
        """Restore the state at `savepoint`. If interrupted, it can be called again.

        Without `release_ids`, the ids allocated since `savepoint` are never allocated again.
        """
        _, journal_length, epoch, next_id = savepoint
        changes = self.journal[journal_length:]
        new_ids = {name: slice(first, self.next_id[name]) for name, first in next_id.items()}
        changed = {name for name in next_id if next_id[name] != self.next_id[name]}
        for collection, keys, old in reversed(changes):
            changed.add(collection)
            if not isinstance(keys, range):  # Bulk insertions are among `new_ids`.
                for key in keys:
                    self._set_record(collection, key, old)
        for name, columns in (("variables", self.variables), ("factors", self.factors)):
            if name in changed:
                self._snapshot = None
                columns.rebuild_indexes(discarded_ids=new_ids[name])
        if changed & {"nodes", "edges"}:
            self._rebuild_owner_graph()
        self.epoch = epoch
        if release_ids:
            self.next_id.update(next_id)
        del self.journal[journal_length:]

    @overload
    def put(self, collection: Literal["nodes"], key: int, record: Node | None) -> None: ...
    @overload
    def put(self, collection: Literal["edges"], key: int, record: Edge | None) -> None: ...
    @overload
    def put(
        self, collection: Literal["variables"], key: VariableId, record: Variable | None
    ) -> None: ...
    @overload
    def put(
        self, collection: Literal["factors"], key: FactorId, record: FactorTable | None
    ) -> None: ...
    @overload
    def put(
        self, collection: Literal["evidence"], key: VariableId, record: Evidence | None
    ) -> None: ...
    @overload
    def put(
        self, collection: Literal["positions"], key: NodeKey, record: Position | None
    ) -> None: ...
    @overload
    def put(
        self, collection: Literal["posteriors"], key: VariableId, record: Posterior | None
    ) -> None: ...
    @overload
    def put(self, collection: Literal["traces"], key: int, record: TraceRecord | None) -> None: ...
    def put(self, collection: Collection, key: RecordKey, record: Record | None) -> None:
        """Set a record, or remove it if `record` is None, and journal the change."""
        self._put_record(collection, key, record)

    def record_bulk_insert(self, collection: Literal["variables", "factors"], count: int) -> None:
        """Invalidate the snapshot and, in a transaction, journal the last `count` allocated ids."""
        if self.depth:
            next_id = self.next_id[collection]
            self.journal.append(Change(collection, range(next_id - count, next_id), None))
            if collection == "factors":
                self._advance_epoch()
        self._snapshot = None

    def revert(self, changes: list[Change]) -> None:
        """Undo `changes`, which must be the most recent ones, in a new transaction."""
        with self.transaction():
            for collection, keys, old in reversed(changes):
                for key in keys:
                    self._put_record(collection, key, old)

    def assign_record(self, collection: Collection, key: RecordKey, record: Record | None) -> None:
        """Set a record without journalling it, for loading a model."""
        if collection in ("variables", "factors"):
            self._snapshot = None
        elif collection in ("nodes", "edges"):
            self._index_owner_graph(getattr(self, collection).get(key), record)
        self._set_record(collection, key, record)

    def add_listener(self, listener: Listener) -> None:
        """Call a bound method after each transaction, for as long as its object lives.

        It runs in the committing thread with `lock` held, so calls are in commit order, and it
        must not wait for another thread. If an interrupt aborts the call, it is repeated
        once with the same list object.
        """
        live_references = (reference for reference in self.listeners if reference())
        self.listeners = [*live_references, weakref.WeakMethod(listener)]

    def remove_listener(self, listener: Listener) -> None:
        self.listeners = [reference for reference in self.listeners if reference() != listener]

    def _put_record(self, collection: Collection, key: RecordKey, record: Record | None) -> None:
        assert self.depth, "an edit requires an open transaction"
        old = getattr(self, collection).get(key)
        if old is None and record is None:
            return
        self.journal.append(Change(collection, (key,), old))
        self.assign_record(collection, key, record)
        if _affects_posteriors(collection, old, record):
            self._advance_epoch()

    def _set_record(self, collection: Collection, key: RecordKey, record: Record | None) -> None:
        records = getattr(self, collection)
        if record is not None:
            records[key] = record
        elif key in records:
            del records[key]

    def _advance_epoch(self) -> None:
        """Skip the epochs of rolled-back edits, which a run may have recorded."""
        self.epoch = self._highest_epoch = max(self.epoch, self._highest_epoch) + 1

    def _rebuild_owner_graph(self) -> None:
        self.owner_graph, self.external_ids = nx.MultiGraph(), {}
        for records in (self.nodes, self.edges):
            for record in records.values():
                self._index_owner_graph(None, record)

    def _index_owner_graph(self, old: Record | None, new: Record | None) -> None:
        if isinstance(old, Edge):
            self.owner_graph.remove_edge(old.source, old.target, old.id)
        elif isinstance(old, Node):
            if old.external_id is not None:
                del self.external_ids[old.external_id]
            if new is None:
                self.owner_graph.remove_node(old.id)
        if isinstance(new, Edge):
            self.owner_graph.add_edge(new.source, new.target, new.id)
        elif isinstance(new, Node):
            self.owner_graph.add_node(new.id)
            if new.external_id is not None:
                self.external_ids[new.external_id] = new.id


def _affects_posteriors(collection: Collection, old: Record | None, new: Record | None) -> bool:
    if isinstance(old, Variable) and isinstance(new, Variable):
        return old.prior != new.prior
    if isinstance(old, Evidence) and isinstance(new, Evidence):
        return old.weights != new.weights
    return collection in ("factors", "evidence")
