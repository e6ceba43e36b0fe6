"""Collect a parser's declarations, and validate them with errors that give the source location.

Tables are validated and inserted in bulk, through `model.builder`, which is several times faster
than one edit for each. Only a table that fails a vectorised check is examined individually, to
produce the error message.

A `scope` here is a table's variables in row order: the last varies fastest, and is a CPD's child.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from itertools import chain

import numpy as np

from tonggraph_nb.errors import ModelError, suggest_choices
from tonggraph_nb.io import limits
from tonggraph_nb.io.parsing.location import SourceLocation
from tonggraph_nb.model.builder import insert_factor_records, insert_variable_records
from tonggraph_nb.model.building import validate_domain
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.ragged import compute_offsets
from tonggraph_nb.model.records import FactorId, FactorTable, Floats, Position, Variable, VariableId
from tonggraph_nb.model.snapshot import format_factor_title
from tonggraph_nb.model.values import (
    MAX_SCOPE,
    ROW_SUM_WARNING_THRESHOLD,
    RowSumError,
    find_row_error,
    normalize_rows,
    parse_factor_table,
    validate_table_shape,
    validate_text,
)
from tonggraph_nb.model.variables import Domain

DISCRETE_ONLY_MESSAGE = "Only networks of discrete chance variables are supported."
# Keeps the error message for a cycle to about two lines.
_MAX_REPORTED_CYCLE_LENGTH = 12


class ModelBuilder:
    """Builds one model. Each declaration records `location.cursor`, for errors detected later.

    The id of a variable or factor is its index in `variables` or `factors`.
    """

    def __init__(self, location: SourceLocation, normalize: bool = False) -> None:
        self.location, self.normalize = location, normalize
        self.variables: list[Variable] = []
        self.factors: list[FactorTable] = []
        self.positions: dict[VariableId, Position] = {}
        self._variable_by_key: dict[str, Variable] = {}
        self._names: set[str] = set()
        self._domain_by_states: dict[tuple[str, ...], Domain] = {}
        self._cell_count = 0
        self._factor_rows: list[Floats] = []
        """Each factor's `rows`, as a writable view of its table."""
        self._variable_cursors: list[int] = []
        self._cpd_cursors: dict[VariableId, int] = {}
        self._table_cursors: list[int] = []
        self._row_cursors: list[Mapping[int, int] | None] = []
        self._warnings_by_category: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)

    def add_variable(
        self,
        name: str,
        states: Iterable[str],
        label: str | None = None,
        position: Position | None = None,
        key: str | None = None,
    ) -> Variable:
        """Declare a variable. `key`, by default `name`, is how the file's tables refer to it."""
        id, key, states = VariableId(len(self.variables)), key or name, tuple(states)
        validate_text(name, "A variable's name")
        if name in self._names or key in self._variable_by_key:
            raise ModelError(f"The variable {name!r} is declared twice.")
        check_variable_count(id + 1)
        if states not in self._domain_by_states:
            check_state_count(name, len(states))
            self._domain_by_states[states] = validate_domain(None, states, repr(name))
        label = flatten_label(label) if label and label != name else None
        domain_name, states = self._domain_by_states[states]
        variable = Variable(id, name, domain_name, states, label=label)
        self.variables.append(variable)
        self._variable_cursors.append(self.location.cursor)
        self._names.add(name)
        self._variable_by_key[key] = variable
        if position and all(map(math.isfinite, position)):
            self.positions[id] = position
        return variable

    def declare_cpd(self, child_key: str, parent_keys: Iterable[str]) -> list[Variable]:
        """Reserve the cells of a CPD, and return its scope.

        In a format where a short entry can expand to a large table, declare every CPD before
        reading any, so that the cell limit is checked before memory is allocated.
        """
        try:
            scope = [self._variable_by_key[key] for key in (*parent_keys, child_key)]
        except KeyError as error:
            (key,) = error.args
            raise ModelError(
                f"No variable {key!r} is declared. {suggest_choices(key, self._variable_by_key)}"
            ) from None
        child = scope[-1]
        if child.id in self._cpd_cursors:
            raise ModelError(f"{child.name!r} has a second table.")
        self._cpd_cursors[child.id] = self.location.cursor
        self.reserve_cells(scope)
        return scope

    def reserve_cells(self, scope: Sequence[Variable]) -> None:
        """Validate `scope`, and count its table's cells against `limits.MAX_CELLS`."""
        if len(scope) > 1 and len({variable.id for variable in scope}) < len(scope):
            raise ModelError(f"{_describe_table(scope)} lists a variable twice.")
        if len(scope) > MAX_SCOPE:
            validate_table_shape(scope, _describe_table(scope))
        cell_count = count_cells(scope)
        self._cell_count += cell_count
        if self._cell_count > limits.MAX_CELLS:
            raise ModelError(
                f"{_describe_table(scope)} would have {Decimal(cell_count):.4g} cells, so the "
                f"file exceeds the limit of {limits.MAX_CELLS:,} cells in total."
            )

    def add_table(
        self,
        scope: Sequence[Variable],
        values: Floats,
        is_cpd: bool = True,
        row_cursors: Mapping[int, int] | None = None,
    ) -> None:
        """Add a table whose cells are reserved, and take ownership of `values`.

        `values` is in row order, with any shape. `row_cursors` maps a row index to its location.
        """
        shape = [len(variable.states) for variable in scope]
        if values.size != math.prod(shape):
            raise make_value_count_error(scope, values.size)
        table = np.ascontiguousarray(values).reshape(shape)
        ids = [variable.id for variable in scope]
        self.factors.append(FactorTable.from_rows(FactorId(len(self.factors)), ids, table, is_cpd))
        self._factor_rows.append(table.reshape(-1, shape[-1]))
        self._table_cursors.append(self.location.cursor)
        self._row_cursors.append(row_cursors)

    def convert_to_cpd(self, factor: FactorTable) -> None:
        """Make a factor the CPD of the last variable of its scope."""
        self.factors[factor.id] = FactorTable.from_rows(
            factor.id, factor.row_order, factor.row_order_table, is_cpd=True
        )

    def record_warning(self, category: str, message: str) -> None:
        """Defer a warning until the model is built. Only the first of each category is emitted."""
        self._warnings_by_category[category].append((self.location.cursor, message))

    def seek_table(self, factor: FactorTable, row_index: int = 0) -> None:
        """Move `location` to a row of `factor`, or to its table if rows have no locations."""
        row_cursors = self._row_cursors[factor.id] or {}
        self.location.cursor = row_cursors.get(row_index, self._table_cursors[factor.id])

    def find_row_error(self, factor: FactorTable, rows: Floats) -> RowSumError | None:
        """Check the row sums of `rows` as a CPD over the scope of `factor`."""
        scope = self._get_scope(factor)
        return find_row_error(scope[:-1], rows, _format_title(scope, is_cpd=True))

    def handle_row_error(self, rows: Floats, error: RowSumError | None) -> None:
        """Raise `error`, unless it is rounding or `normalize` can correct it."""
        is_scalable = rows.any(axis=1).all()
        if error is None or (self.normalize and is_scalable):
            return
        if error.is_rounding:
            self.record_warning("rounding", f"{error.message} Each row was normalised.")
        elif is_scalable:
            raise ModelError(f"{error.message} To scale each row to 1, read with normalize=True.")
        else:
            raise ModelError(f"{error.message} Even normalize=True cannot scale a row of zeros.")

    def build_bayesian_network(self) -> Model:
        """Build the model, requiring a CPD for each variable and no directed cycle."""
        for variable, cursor in zip(self.variables, self._variable_cursors, strict=True):
            if variable.id not in self._cpd_cursors:
                self.location.cursor = cursor
                raise ModelError(f"{variable.name!r} has no table. Is the file truncated?")
        if cycle := find_cycle(self.factors):
            self.location.cursor = self._cpd_cursors[cycle[0]]
            names = [self.variables[id].name for id in cycle[:_MAX_REPORTED_CYCLE_LENGTH]]
            ellipsis = " → …" if len(cycle) > len(names) else ""
            raise ModelError(f"The CPDs form a directed cycle: {' → '.join(names)}{ellipsis}.")
        return self.build_model()

    def build_model(self) -> Model:
        """Validate and normalise the tables, build the model, and emit the recorded warnings."""
        if not self.variables:
            raise ModelError("The file declares no variables.")
        model = Model()
        insert_variable_records(model, self.variables)
        # Some programs write one position for every node, which is not a layout.
        if len(self.positions) == 1 or len(set(self.positions.values())) > 1:
            model.positions = {("variable", id): point for id, point in self.positions.items()}
        if self.factors:
            self._check_entries()
            self._normalize_cpds()
            insert_factor_records(model, self.factors)
        for warnings in self._warnings_by_category.values():
            self.location.cursor, message = min(warnings)
            if len(warnings) > 1:
                message += f" The file has {len(warnings)} such cases."
            self.location.emit_warning(message)
        return model

    def _get_scope(self, factor: FactorTable) -> list[Variable]:
        return [self.variables[id] for id in factor.row_order]

    def _check_entries(self) -> None:
        """Locate the first table that is all zeros or has a negative or non-finite entry."""
        entries = np.concatenate([rows.ravel() for rows in self._factor_rows])
        starts = compute_offsets([rows.size for rows in self._factor_rows])[:-1]
        minima, maxima = np.minimum.reduceat(entries, starts), np.maximum.reduceat(entries, starts)
        is_valid = (minima >= 0) & (maxima > 0) & (maxima < math.inf)
        if not is_valid.all():
            factor = self.factors[is_valid.argmin()]
            is_row_valid = ((factor.rows >= 0) & (factor.rows < math.inf)).all(axis=1)
            self.seek_table(factor, int(is_row_valid.argmin()))
            scope = self._get_scope(factor)
            # Raises the same error as an edit with these values.
            parse_factor_table(scope, factor.rows.ravel(), _format_title(scope, factor.is_cpd))

    def _normalize_cpds(self) -> None:
        """Check and normalise CPD rows in place, with one batch for each child cardinality."""
        cpds_by_column_count = defaultdict(list)
        for factor, rows in zip(self.factors, self._factor_rows, strict=True):
            if factor.is_cpd:
                cpds_by_column_count[rows.shape[1]].append(factor)
        for cpds in cpds_by_column_count.values():
            blocks = [self._factor_rows[cpd.id] for cpd in cpds]
            rows = np.concatenate(blocks)
            offsets = compute_offsets([len(block) for block in blocks])
            with np.errstate(over="ignore"):
                deviations = np.maximum.reduceat(np.abs(rows.sum(axis=1) - 1), offsets[:-1])
            for index in np.flatnonzero(deviations > ROW_SUM_WARNING_THRESHOLD).tolist():
                error = self.find_row_error(cpds[index], blocks[index])
                self.seek_table(cpds[index], error.row if error else 0)
                self.handle_row_error(blocks[index], error)
            rows = normalize_rows(rows)
            for index in np.flatnonzero(deviations).tolist():
                blocks[index][:] = rows[offsets[index] : offsets[index + 1]]


def _describe_table(scope: Sequence[Variable]) -> str:
    return f"The table of {scope[-1].name!r}"


def _format_title(scope: Sequence[Variable], is_cpd: bool) -> str:
    names = [variable.name for variable in scope]
    if is_cpd:
        return format_factor_title(FactorId(0), [names[-1], *names[:-1]], is_cpd=True)
    return f"the table over {', '.join(names)}"


def flatten_label(label: str) -> str | None:
    """Join the lines of a multiline label. A single-line label keeps its outer spaces."""
    line, break_count = re.subn(r"[\0-\x1f]+", " ", label)
    if not line.strip():
        return None
    return validate_text(line.strip() if break_count else line, "A label")


def count_cells(scope: Sequence[Variable]) -> int:
    return math.prod([len(variable.states) for variable in scope])


def make_value_count_error(scope: Sequence[Variable], value_count: int) -> ModelError:
    return ModelError(
        f"{_describe_table(scope)} needs {count_cells(scope)} values "
        f"({count_cells(scope[:-1])} × {len(scope[-1].states)}), but has {value_count}."
    )


def check_variable_count(count: int) -> None:
    if count > limits.MAX_VARIABLES:
        raise ModelError(f"The file exceeds the limit of {limits.MAX_VARIABLES:,} variables.")


def check_state_count(name: str, count: int) -> None:
    if count > limits.MAX_STATES:
        raise ModelError(f"{name!r} has {count:,} states; the limit is {limits.MAX_STATES:,}.")


def find_cycle(factors: Iterable[FactorTable]) -> list[VariableId]:
    """Return a directed cycle with its first id repeated last, or an empty list if there is none.

    Each factor is treated as the CPD of its last variable in row order.
    """
    scopes = [factor.row_order for factor in factors]
    parents_by_child = {scope[-1]: scope[:-1] for scope in scopes if len(scope) > 1}
    # Roots and leaves are on no cycle. Omitting them makes graphlib's search much cheaper.
    internal_ids = set(chain.from_iterable(parents_by_child.values())) & parents_by_child.keys()
    subgraph = {id: internal_ids.intersection(parents_by_child[id]) for id in internal_ids}
    try:
        TopologicalSorter(subgraph).prepare()
    except CycleError as error:
        cycle: list[VariableId] = error.args[1][1:]
        start = cycle.index(min(cycle))  # independent of where the search entered the cycle
        return cycle[start:] + cycle[: start + 1]
    return []
