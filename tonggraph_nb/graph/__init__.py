"""`Graph`, the public facade over a model, its store and the inference algorithms.

The methods are grouped by job in the modules of this package. They only delegate.
"""

import os
from contextlib import AbstractContextManager
from copy import deepcopy
from pathlib import Path
from typing import Self

from tonggraph_nb.errors import StoreError
from tonggraph_nb.graph.building import BuildingMixin
from tonggraph_nb.graph.editing import EditingMixin
from tonggraph_nb.graph.exact_inference import ExactInferenceMixin
from tonggraph_nb.graph.inspection import InspectionMixin
from tonggraph_nb.graph.propagation import PropagationMixin
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.summary import render_summary_html
from tonggraph_nb.store import Store

__all__ = ["Graph"]


class Graph(BuildingMixin, EditingMixin, InspectionMixin, ExactInferenceMixin, PropagationMixin):
    """A discrete graphical model: a Bayesian network, a factor graph or a mixture of both.

    Wherever a variable is expected, an `int` is its id and a `str` its name. A state is always
    given by its label, never by its index. A call that raises leaves the model unchanged.

    Parameters
    ----------
    path : str or path-like, optional
        An SQLite file to open or create, to which every edit is committed. By default, and for
        ":memory:", the graph is in memory only.

    Raises
    ------
    StoreError
        If `path` cannot be opened, is damaged, or has another or a newer format.

    Examples
    --------
    >>> g = Graph()
    >>> rain = g.add_variable(name="Rain", prior={"p": 0.2})
    >>> grass = g.add_variable(name="Grass", states=["dry", "wet"])
    >>> cpd = g.add_cpd("Grass", ["Rain"], [0.9, 0.1, 0.2, 0.8])
    >>> run = g.belief_propagation(evidence={"Grass": "wet"})
    >>> round(run["beliefs"]["Rain"]["true"], 4)
    0.6667
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.model = Model()
        self._store = None if path in (None, ":memory:") else Store(path, self.model)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """Open an existing SQLite file.

        Parameters
        ----------
        path : str or path-like
            The file, to which every edit is committed.

        Returns
        -------
        Graph

        Raises
        ------
        StoreError
            If the file does not exist or cannot be read as a graph.
        """
        if not Path(path).expanduser().is_file():
            raise StoreError(f"There is no file {path}. Graph(path) creates one.")
        return cls(path)

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """Wrap an in-memory model.

        Parameters
        ----------
        model : Model
            It is shared with the graph, not copied.

        Returns
        -------
        Graph
        """
        graph = cls()
        graph.model = model
        return graph

    @property
    def path(self) -> Path | None:
        """The path of the SQLite file, or None for a graph in memory."""
        return self._store.path if self._store else None

    def close(self) -> None:
        """Close the SQLite file, if any. Queries then still work, and edits raise `StoreError`."""
        if self._store:
            self._store.close()

    def transaction(self) -> AbstractContextManager[None]:
        """Group the edits of a `with` block into one atomic write and one undo step.

        Returns
        -------
        context manager
            Commits on exit, or rolls back if the block raises.

        Examples
        --------
        >>> g = Graph()
        >>> with g.transaction():
        ...     rain = g.add_variable(name="Rain")
        ...     g.set_prior("Rain", [0.8, 0.2])
        """
        return self.model.transaction()

    def copy(self) -> Self:
        """Copy the graph into memory.

        Returns
        -------
        Graph
            An independent graph with the same ids and no file.
        """
        return deepcopy(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return (
            f"<Graph: {self.variable_count():,} variables, {self.factor_count():,} factors, "
            f"{len(self.model.evidence):,} observed{f', in {self.path.name}' if self.path else ''}>"
        )

    def _repr_html_(self) -> str:
        return render_summary_html(self.model, repr(self)[1:-1])

    def __getstate__(self) -> dict[str, object]:
        return {"model": self.model, "_store": None}

    def __copy__(self) -> Self:
        return self.copy()
