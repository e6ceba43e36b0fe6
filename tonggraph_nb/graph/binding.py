"""Start storing an existing graph in an SQLite file."""

from pathlib import Path

from tonggraph_nb.graph import Graph
from tonggraph_nb.store import Store


def bind_file(graph: Graph, path: Path) -> None:
    """Write `graph` to the new file `path`, which replaces its previous file for later edits.

    Raises `FileExistsError` if `path` exists.
    """
    with graph.model.lock:
        path.touch(exist_ok=False)
        try:
            store = Store(path, graph.model)
        except BaseException:
            path.unlink()
            raise
        graph.close()
        graph._store = store
