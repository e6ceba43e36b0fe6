"""Conversions to and from pgmpy, pyAgrum and networkx.

A Bayesian network converts to the other library's Bayesian network class. Any other model converts
to a Markov network with the same posteriors.
"""

from tonggraph_nb.io.interop.networkx import to_networkx
from tonggraph_nb.io.interop.pgmpy import from_pgmpy, to_pgmpy
from tonggraph_nb.io.interop.pyagrum import from_pyagrum, to_pyagrum

__all__ = ["from_pgmpy", "from_pyagrum", "to_networkx", "to_pgmpy", "to_pyagrum"]
