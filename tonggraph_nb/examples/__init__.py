"""Classic models, and generators of larger ones."""

from tonggraph_nb.errors import ModelError, suggest_choices
from tonggraph_nb.examples.bits import denoiser, flip_bits, house
from tonggraph_nb.examples.classics import CLASSICS
from tonggraph_nb.examples.codes import ParityCode, hamming_code, ldpc_code
from tonggraph_nb.examples.espresso import espresso_machine
from tonggraph_nb.examples.generators import ising_grid
from tonggraph_nb.examples.loops import rivals
from tonggraph_nb.examples.rivers import river
from tonggraph_nb.graph import Graph

__all__ = [
    "ParityCode",
    "denoiser",
    "espresso_machine",
    "flip_bits",
    "hamming_code",
    "house",
    "ising_grid",
    "ldpc_code",
    "load",
    "names",
    "rivals",
    "river",
]


def names() -> list[str]:
    """List the classic models.

    Returns
    -------
    list of str
        The names that `load` takes.
    """
    return list(CLASSICS)


def load(name: str) -> Graph:
    """Build a classic model.

    Parameters
    ----------
    name : str
        One of `names()`.

    Returns
    -------
    Graph
        A new graph in memory, with no evidence.

    Raises
    ------
    ModelError
        If `name` is unknown.

    Examples
    --------
    >>> load("sprinkler")
    <Graph: 4 variables, 4 factors, 0 observed>
    """
    if name not in CLASSICS:
        raise ModelError(
            f"There is no example named {name!r}. {suggest_choices(str(name), CLASSICS)}"
        )
    return CLASSICS[name]()
