"""UAI `.evid` files: an observation count, followed by pairs of a variable and a state index.

The 2010 layout is preceded by a sample count, which makes the number of tokens even.
"""

from tonggraph_nb.errors import FormatError, ModelError
from tonggraph_nb.io.formats.uai import strip_comments
from tonggraph_nb.io.parsing.source import SourceFile
from tonggraph_nb.io.parsing.tokens import TokenStream, format_excerpt
from tonggraph_nb.model.evidence import add_evidence
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.records import VariableId


def is_evidence(source: SourceFile) -> bool:
    """Return whether `source` is empty, or contains only integers and comments."""
    try:
        text = source.decode_text()
    except FormatError:
        return not source.data
    return all(map(str.isdigit, strip_comments(text).split()))


def load_evidence(source: SourceFile, model: Model) -> None:
    """Store the observations in `source` in a model that was read from a UAI file."""
    text = strip_comments(source.decode_text())
    lines = [line for line in map(str.split, text.split("\n")) if line]
    has_sample_lines = _has_one_line_per_sample(lines)
    with TokenStream(source.name, text) as tokens, model.transaction():
        if has_sample_lines or (tokens.remaining_count % 2 == 0 and lines and lines[0][0] == "1"):
            if (sample_count := tokens.read_integer("the number of samples")) != 1:
                raise ModelError(f"The file has {sample_count} sets of evidence. Keep only one.")
            if not has_sample_lines and tokens.remaining_count == 1 and lines[-1][-1] == "0":
                raise ModelError("Expected a variable and its state. Is the file truncated?")
        for _ in range(tokens.read_integer("the number of observations")):
            _read_observation(tokens, model)
        if tokens.remaining_count:
            excerpt = format_excerpt(tokens.read_remaining()[0])
            raise ModelError(f"Expected nothing after the last observation, not {excerpt}.")


def _has_one_line_per_sample(lines: list[list[str]]) -> bool:
    """Return whether the first line counts the others, and each of those counts its pairs."""
    return (
        len(lines) > 1
        and lines[0] == [str(len(lines) - 1)]
        and all(line[0] == str((len(line) - 1) / 2).removesuffix(".0") for line in lines[1:])
    )


def _read_observation(tokens: TokenStream, model: Model) -> None:
    variable = model.variables[VariableId(tokens.read_index(len(model.variables), "variable"))]
    state = variable.states[tokens.read_index(len(variable.states), "state")]
    if variable.id not in model.evidence:
        add_evidence(model, variable.id, state)
    elif model.evidence[variable.id].state != state:
        raise ModelError(f"Variable {variable.id} is observed in two states.")


def render_evidence(model: Model) -> str:
    pairs = []
    for index, id in enumerate(model.variables):
        if evidence := model.evidence.get(id):
            if evidence.state is None:
                name = model.variables.get_name(id)
                raise FormatError(f"An .evid file cannot represent the soft evidence on {name!r}.")
            pairs.append(f" {index} {model.variables.get_states(id).index(evidence.state)}")
    return f"{len(pairs)}{''.join(pairs)}\n"
