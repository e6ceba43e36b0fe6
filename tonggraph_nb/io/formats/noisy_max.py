"""Expand the parameters of a noisy-MAX gate, in SMILE's convention, to a dense table.

Each parent i, and the leak, independently samples a state Z_i of the child, and the child takes
the strongest of them. SMILE lists the strongest state first, so the child is min_i Z_i by index.
The distribution of the running minimum M is updated once for each parent::

    P(min(M, Z) = k) = P(M = k) P(Z >= k) + P(M > k) P(Z = k)

This has only sums and products: differences of cumulative products would lose small probabilities.
"""

from collections.abc import Sequence

import numpy as np

from tonggraph_nb.model.records import Floats


def expand_noisy_max(strengths: Sequence[Sequence[int]], parameters: Floats) -> Floats:
    """Return the table, with one axis for each parent and a last axis for the child.

    `parameters` has a row for each state of each parent, then a row for the leak. Row j of parent
    i is P(Z_i) given that the parent is in the state `strengths[i][j]`.

    >>> expand_noisy_max([[1, 0]], np.array([[0.8, 0.2], [0, 1], [0.5, 0.5]]))
    array([[0.5, 0.5],
           [0.9, 0.1]])
    """
    table, row_offset = parameters[-1], 0
    for state_order in strengths:
        effects = parameters[row_offset + np.argsort(state_order)]
        table, row_offset = table[..., None, :], row_offset + len(state_order)
        table = table * (effects + _sum_tails(effects)) + _sum_tails(table) * effects
    return table


def _sum_tails(distributions: Floats) -> Floats:
    """Return P(X > k) for each index k of the last axis."""
    tails = np.zeros_like(distributions)
    tails[..., :-1] = np.cumsum(distributions[..., :0:-1], axis=-1)[..., ::-1]
    return tails
