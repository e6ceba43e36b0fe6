"""Compile every kernel before its first use."""

from tonggraph_nb import examples
from tonggraph_nb.inference.runtime import jit


def warm_up() -> None:
    """Compile every kernel now, or load it from numba's cache, so that no later call waits.

    This is optional: without it, small models are interpreted, and a large one compiles the
    kernels that it needs. The first call after installation takes tens of seconds.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> tg.warm_up()
    """
    graph = examples.load("asia")
    with jit.force_execution_mode("compiled"):
        graph.belief_propagation(schedule="sequential")
        list(graph.belief_propagation().trace.iterate_deltas())
        # Asia is binary, so sum-product used the specialisations. Max-product uses the others.
        _ = graph.belief_propagation(mode="max").assignment
        graph.query("Smoker")
