"""A diagnostic network for an imaginary espresso machine. Its numbers are made up."""

from tonggraph_nb.examples.classics import build_binary_network
from tonggraph_nb.graph import Graph
from tonggraph_nb.model.editing import replace_prior

# Each variable's parents, and P(true) for each row; the last parent varies fastest.
_TABLES: dict[str, tuple[list[str], list[float]]] = {
    # Causes
    "Unplugged": ([], [0.02]),
    "FuseBlown": ([], [0.01]),
    "ElementBurnt": ([], [0.02]),
    "HardWater": ([], [0.4]),
    "Descaled": ([], [0.6]),
    "PumpWorn": ([], [0.05]),
    "TankEmpty": ([], [0.05]),
    "GasketWorn": ([], [0.1]),
    "GrindTooFine": ([], [0.15]),
    "BeansStale": ([], [0.2]),
    # The inside of the machine
    "Power": (["Unplugged", "FuseBlown"], [1, 0, 0, 0]),
    "Scale": (["HardWater", "Descaled"], [0.1, 0.01, 0.7, 0.1]),
    "Heating": (["Power", "ElementBurnt"], [0, 0, 0.99, 0]),
    "WaterHot": (["Heating", "Scale"], [0, 0, 0.98, 0.6]),
    "PumpRuns": (["Power", "PumpWorn"], [0, 0, 0.99, 0.4]),
    "Pressure": (["PumpRuns", "TankEmpty", "GasketWorn"], [0, 0, 0, 0, 0.97, 0.35, 0, 0]),
    # What can be seen, heard or tasted
    "LightOn": (["Power"], [0, 0.98]),
    "PumpHums": (["PumpRuns"], [0, 0.97]),
    "Steam": (["WaterHot", "TankEmpty"], [0.02, 0.01, 0.95, 0.2]),
    "WhiteFlakes": (["Scale"], [0.02, 0.6]),
    "Drips": (["GasketWorn", "PumpRuns"], [0.01, 0.03, 0.05, 0.8]),
    "SlowFlow": (
        ["Pressure", "Scale", "GrindTooFine"],
        [0.9, 0.97, 0.95, 0.99, 0.03, 0.8, 0.5, 0.9],
    ),
    "Crema": (["Pressure", "BeansStale"], [0.05, 0.01, 0.9, 0.3]),
    "Sour": (["WaterHot", "BeansStale"], [0.8, 0.85, 0.05, 0.2]),
    "Bitter": (["GrindTooFine", "BeansStale"], [0.05, 0.3, 0.7, 0.85]),
}


def espresso_machine(*, broken: bool = False) -> Graph:
    """Build a diagnostic network with ten causes, six hidden parts and nine signs.

    Parameters
    ----------
    broken : bool
        Whether to inject the five faults that lesson 7 finds.

    Returns
    -------
    Graph
        A Bayesian network of 25 binary variables.

    Examples
    --------
    >>> espresso_machine()
    <Graph: 25 variables, 25 factors, 0 observed>
    """
    graph = build_binary_network(*((name, *table) for name, table in _TABLES.items()))
    if broken:
        _inject_faults(graph)
    return graph


def _inject_faults(graph: Graph) -> None:
    graph.set_table("WhiteFlakes", [[0.5, 0.5], [0.5, 0.5]])  # never filled in
    replace_prior(graph.model, "PumpWorn", graph.get_factor("PumpWorn").values)  # entered twice
    graph.set_table("LightOn", [[1, 0], [0, 1]])  # "nearly always" rounded to "always"
    for child, row in (("Drips", 1), ("Bitter", 0)):  # typed backwards
        rows = graph.get_factor(child).rows.copy()
        rows[row] = rows[row, ::-1]
        graph.set_table(child, rows)
