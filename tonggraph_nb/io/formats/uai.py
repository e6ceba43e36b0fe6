"""The UAI competition's model files, of type MARKOV or BAYES.

A file is a sequence of numbers: the cardinalities, the scopes, and then the tables, in which the
last variable of the scope varies fastest. In BAYES that variable is the child. Variables and states
are named by their indices. Other names are written after the last table, as JSON in comments.
"""

import json
import re
from collections.abc import Sequence
from functools import cache
from typing import NotRequired, TypedDict

import numpy as np

from tonggraph_nb.errors import ModelError, emit_warning
from tonggraph_nb.io import limits
from tonggraph_nb.io.formats import export
from tonggraph_nb.io.formats.builder import (
    ModelBuilder,
    check_state_count,
    check_variable_count,
    count_cells,
    find_cycle,
)
from tonggraph_nb.io.parsing.location import SourceLocation
from tonggraph_nb.io.parsing.source import SourceFile
from tonggraph_nb.io.parsing.tokens import (
    TokenStream,
    format_excerpt,
    format_numbers,
    is_integer,
    parse_position,
)
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.records import FactorTable, Floats, Position, Variable, VariableId
from tonggraph_nb.model.values import MAX_SCOPE, find_row_error

# A comment starts at `#`, at `//` or, as in DIMACS, at the token `c`.
_COMMENT = re.compile(r"#.*|//.*|c(?<!\Sc)(?!\S).*")
_METADATA_COMMENT = re.compile(r'# variable ([0-9]{1,9}) (\{"name"[^\n]*)')
# The comments that pyAgrum writes in a MARKOV file, and after the scopes of a BAYES file.
_AGRUM_SIGNATURE = re.compile(
    r"# nbr Factors|\ABAYES\n[0-9]++\n[0-9 ]++\n[0-9]++\n[0-9 ]++(?<=   )# "
)


class _VariableMetadata(TypedDict):
    """The JSON object in a `# variable` comment."""

    name: str
    states: Sequence[str]
    label: NotRequired[str]
    position: NotRequired[str]


def strip_comments(text: str) -> str:
    return _COMMENT.sub("", text)


def parse_model(source: SourceFile, normalize: bool) -> Model:
    text = source.decode_text()
    with TokenStream(source.name, strip_comments(text)) as tokens:
        builder = ModelBuilder(tokens, normalize)
        (model_type,) = tokens.read_tokens(1, "MARKOV or BAYES")
        if model_type.upper() not in ("MARKOV", "BAYES"):
            raise ModelError(f"Expected MARKOV or BAYES, not {format_excerpt(model_type)}.")
        is_bayes = model_type.upper() == "BAYES"
        _read_variables(builder, tokens, _parse_metadata(source.name, text))
        table_count = tokens.read_integer("the number of tables")
        if is_bayes and table_count < len(builder.variables):
            raise ModelError(
                f"A table is missing: BAYES needs one for each of its {len(builder.variables)} "
                f"variables, but there are {table_count}."
            )
        is_from_agrum = bool(_AGRUM_SIGNATURE.search(text))
        scopes = []
        for _ in range(table_count):
            scopes.append(_read_scope(builder, tokens))
            if is_from_agrum and len(scopes[-1]) > 1 + is_bayes:
                raise ModelError(
                    "Ambiguous axis order: the comments identify a file from pyAgrum, which does "
                    "not use UAI's order. Use from_pyagrum or, if the last variable of each scope "
                    "does vary fastest, remove the comments."
                )
        for scope in scopes:
            _read_table(builder, tokens, scope)
        if tokens.remaining_count:
            _skip_trailer(tokens, len(builder.variables), is_bayes)
        if is_bayes:
            _convert_to_cpds(builder)
        return builder.build_model()


def _parse_metadata(file_name: str, text: str) -> dict[int, _VariableMetadata]:
    """Parse the comments that `render_model` writes, by variable index."""
    metadata_by_index = {}
    with SourceLocation(file_name, text) as location:
        for match in _METADATA_COMMENT.finditer(text):
            location.cursor = match.start()
            try:
                record = json.loads(match[2])
                fields = [record["name"], record.get("label", ""), record.get("position", "")]
                "".join(fields + record["states"])  # raises TypeError unless all are strings
            except (ValueError, TypeError, KeyError, RecursionError) as error:
                cause = f"missing key {error}" if isinstance(error, KeyError) else error
                raise ModelError(
                    f"Invalid JSON in '# variable {match[1]}' comment: {cause}. Correct or delete "
                    "the comment."
                ) from None
            metadata_by_index[int(match[1])] = record
    return metadata_by_index


def _read_variables(
    builder: ModelBuilder, tokens: TokenStream, metadata_by_index: dict[int, _VariableMetadata]
) -> None:
    variable_count = tokens.read_integer("the number of variables")
    check_variable_count(variable_count)
    if not variable_count:
        raise ModelError("The file declares no variables.")
    intern_label = cache(str)  # so that all variables share the strings for their states
    get_default_states = cache(lambda count: tuple(map(intern_label, range(count))))
    total_state_count = 0
    for index in range(variable_count):
        state_count = tokens.read_integer("a number of states")
        check_state_count(str(index), state_count)
        total_state_count += state_count
        if total_state_count > limits.MAX_TOTAL_STATES:
            raise ModelError(
                f"The file exceeds the limit of {limits.MAX_TOTAL_STATES:,} states in total."
            )
        metadata = metadata_by_index.get(index)
        if metadata is None:
            builder.add_variable(str(index), get_default_states(state_count))
            continue
        if len(metadata["states"]) != state_count:
            raise ModelError(
                f"Variable {index} has {state_count} states, but its '# variable' comment lists "
                f"{len(metadata['states'])}."
            )
        position = parse_position(metadata["position"]) if "position" in metadata else None
        builder.add_variable(metadata["name"], metadata["states"], metadata.get("label"), position)


def _read_scope(builder: ModelBuilder, tokens: TokenStream) -> list[Variable]:
    if (arity := tokens.read_integer("the size of a scope")) > MAX_SCOPE:
        raise ModelError(f"A scope has {arity} variables; the limit is {MAX_SCOPE}.")
    variables = builder.variables
    scope = [variables[tokens.read_index(len(variables), "variable")] for _ in range(arity)]
    builder.reserve_cells(scope or variables[:1])
    return scope


def _read_table(builder: ModelBuilder, tokens: TokenStream, scope: list[Variable]) -> None:
    value_count = tokens.read_integer("the size of a table")
    if value_count != (cell_count := count_cells(scope)):
        names = ", ".join(variable.name for variable in scope) or "no variables"
        raise ModelError(
            f"The table over {names} needs {cell_count} values, but declares {value_count}."
        )
    values = tokens.read_numbers(value_count)
    if not scope:  # a constant scales the partition function, as a constant unary factor does
        scope = builder.variables[:1]
        values = values.repeat(count_cells(scope))
    builder.add_table(scope, values, is_cpd=False)


def _skip_trailer(tokens: TokenStream, variable_count: int, is_bayes: bool) -> None:
    """Skip the evidence or index lists that solvers append, unless they could be table values."""
    starts_new_line = tokens.is_at_line_start()
    trailer = tokens.read_remaining()
    if starts_new_line and all(map(is_integer, trailer)):
        values = list(map(int, trailer))
        first_list = sorted(values[1 : 1 + values[0]])
        # BAYES has all its tables by now, but in MARKOV a list may be a table with no scope.
        is_not_table = is_bayes or first_list in ([], list(range(variable_count)))
        if _is_evidence_block(values) or (is_not_table and _is_list_sequence(values)):
            tokens.emit_warning(
                f"Ignored {len(values)} integers after the last table. If they are evidence, "
                "move them to an .evid file and pass it as evidence=."
            )
            return
    raise ModelError(
        f"Expected nothing after the last table, not {format_excerpt(' '.join(trailer[:20]))}. "
        "Either the last table has too many values, or a table has no scope. Correct the counts "
        "and scopes, or delete the extra text."
    )


def _is_evidence_block(values: list[int]) -> bool:
    """Return whether `values` is a count and that many pairs, after an optional sample count 1."""
    start = int(len(values) % 2 == 0 and values[0] == 1)
    return len(values) - start == 1 + 2 * values[start]


def _is_list_sequence(values: list[int]) -> bool:
    """Return whether `values` is a sequence of complete length-prefixed lists."""
    index = 0
    while index < len(values):
        index += 1 + values[index]
    return index == len(values)


@np.errstate(invalid="ignore")  # non-finite entries are reported when the model is built
def _convert_to_cpds(builder: ModelBuilder) -> None:
    """Convert the tables that are conditional distributions to CPDs, and warn of the others."""
    factors = list(builder.factors)
    child_ids = {factor.variables[-1] for factor in factors}
    if not len(child_ids) == len(factors) == len(builder.variables) or find_cycle(factors):
        builder.location.cursor = 0
        builder.location.emit_warning(
            "The scopes are not those of a Bayesian network, with each variable last in one and "
            "no cycles, so the tables were read as plain factors."
        )
        return
    unnormalized_factors, non_cpd_factors = [], []
    for factor in factors:
        rows = factor.rows
        if not _is_normalized(rows):
            unnormalized_factors.append(factor)
            if not (builder.normalize and rows.any(axis=1).all()):
                non_cpd_factors.append(factor)
                continue
        builder.convert_to_cpd(factor)
    if unnormalized_factors and all(map(_is_child_slowest, unnormalized_factors)):
        builder.seek_table(factor := unnormalized_factors[0])
        raise ModelError(
            f"The table of variable {builder.variables[factor.variables[-1]].name} sums to 1 only "
            "if the child varies slowest, as pgmpy writes it, but in UAI the child varies fastest. "
            "Save the model as BIF, or use from_pgmpy. To read the tables as plain factors in "
            "UAI's order, change BAYES to MARKOV."
        )
    if non_cpd_factors:
        builder.seek_table(factor := non_cpd_factors[0])
        error = builder.find_row_error(factor, factor.rows)
        assert error
        builder.location.emit_warning(
            f"{len(non_cpd_factors)} of the BAYES tables are not distributions, and were read as "
            f"plain factors. {error.message}"
        )


def _is_child_slowest(factor: FactorTable) -> bool:
    """Return whether a plain factor's values form a CPD if the child is the slowest axis."""
    return _is_normalized(factor.table.reshape(factor.table.shape[-1], -1).T)


def _is_normalized(rows: Floats) -> bool:
    """Return whether each row sums to 1, up to the rounding that a CPD is allowed."""
    error = find_row_error([], rows, "")
    return error is None or error.is_rounding


def render_model(model: Model) -> str:
    variables, positions = export.get_variables(model), export.get_positions(model)
    index_by_id = {id: index for index, id in enumerate(variables)}
    tables: list[tuple[Sequence[VariableId], Floats]] = [
        ((id,), np.array(variable.prior)) for id, variable in variables.items() if variable.prior
    ]
    factors = (model.factors[id] for id in model.factors)
    tables += [(factor.row_order, factor.row_order_table) for factor in factors]
    is_bayes = not export.find_non_bayesian_factor(model) and len(tables) == len(variables)
    if is_bayes:  # some readers assume that table i is the CPD of variable i
        tables.sort(key=lambda table: table[0][-1])
    elif model.factors.cpd_id_by_child:
        emit_warning(
            "The model is not a Bayesian network with one table for each variable, so it is "
            "written as MARKOV: its posteriors are preserved, but its CPDs become plain factors."
        )
    lines = ["BAYES" if is_bayes else "MARKOV", str(len(variables))]
    lines.append(" ".join(str(len(variable.states)) for variable in variables.values()))
    lines.append(str(len(tables)))
    lines += [" ".join(map(str, [len(scope), *map(index_by_id.get, scope)])) for scope, _ in tables]
    lines += [f"\n{values.size}\n{format_numbers(values)}" for _, values in tables]
    for id, index in index_by_id.items():
        metadata = _build_metadata(variables[id], positions.get(id))
        default_states = tuple(map(str, range(len(metadata["states"]))))
        if metadata != {"name": str(index), "states": default_states}:
            lines.append(f"# variable {index} {json.dumps(metadata)}")
    return "\n".join(lines) + "\n"


def _build_metadata(variable: Variable, position: Position | None) -> _VariableMetadata:
    metadata = _VariableMetadata(name=variable.name, states=variable.states)
    if variable.label:
        metadata["label"] = variable.label
    if position:
        metadata["position"] = format_numbers(np.array(position))
    return metadata
