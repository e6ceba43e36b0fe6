"""Loopy belief propagation (sum-product and max-product) on a factor graph.

`kernel` has the message equations, `propagator` executes a schedule, `convergence` decides when to
stop, and `run` and `trace` are the results.
"""

from tonggraph_nb.inference.propagation.run import Run, run_belief_propagation
from tonggraph_nb.inference.propagation.settings import Settings
from tonggraph_nb.inference.propagation.trace import Trace

__all__ = ["Run", "Settings", "Trace", "run_belief_propagation"]
