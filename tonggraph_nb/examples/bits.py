"""A binary symmetric channel, a binary image, and an Ising model that denoises it."""

from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from tonggraph_nb.errors import ModelError
from tonggraph_nb.examples.generators import list_grid_edges
from tonggraph_nb.graph import Graph
from tonggraph_nb.model.records import Bools, Floats, Ints
from tonggraph_nb.model.values import validate_count, validate_numbers

BIT_STATES = ("0", "1")


def flip_bits(bits: ArrayLike, flip: float, seed: int = 0) -> Ints:
    """Send bits through a binary symmetric channel.

    Parameters
    ----------
    bits : array_like
        Zeros and ones, in any shape.
    flip : float
        The probability that the channel flips a bit.
    seed : int
        The seed of the random generator.

    Returns
    -------
    ndarray
        The received bits, in the shape of `bits`.

    Raises
    ------
    ModelError
        If a bit is not 0 or 1, or `flip` is not a probability.

    Examples
    --------
    >>> flip_bits([0, 1, 1], flip=1).tolist()
    [1, 0, 0]
    """
    bits = validate_bits(bits, "The bits")
    return bits ^ (np.random.default_rng(seed).random(bits.shape) < _validate_flip(flip))


def compute_likelihoods(received: Ints, flip: float) -> Floats:
    """P(received bit | sent bit), with a row for each bit and columns for sent 0 and 1."""
    flip = _validate_flip(flip)
    return np.where(received.reshape(-1, 1) == [0, 1], 1 - flip, flip)


def house(size: int = 48) -> Ints:
    """Draw a binary image of a house under the moon.

    Parameters
    ----------
    size : int
        The number of pixels on each side.

    Returns
    -------
    ndarray
        Shape (size, size), with 1 for the foreground.
    """
    size = validate_count(size, "size", minimum=1)
    y, x = (np.indices((size, size)) + 0.5) / size

    def mask_rectangle(left: float, right: float, top: float, bottom: float) -> Bools:
        return (left < x) & (x < right) & (top < y) & (y < bottom)

    roof = (np.abs(x - 0.43) < y - 0.13) & (y < 0.5)
    walls = (
        mask_rectangle(0.15, 0.71, 0.48, 0.92)
        & ~mask_rectangle(0.23, 0.4, 0.6, 0.77)
        & ~mask_rectangle(0.48, 0.63, 0.64, 1)
    )
    moon = np.hypot(x - 0.83, y - 0.17) < 0.11
    return (roof | walls | moon).astype(np.int64)


def denoiser(noisy: ArrayLike, flip: float, coupling: float = 1.0) -> Graph:
    """Build an Ising model of the image behind a noisy one.

    Parameters
    ----------
    noisy : array_like
        A matrix of zeros and ones.
    flip : float
        The probability that the channel flips a bit.
    coupling : float
        Adjacent pixels have weight exp(coupling) if equal, and exp(-coupling) if not.

    Returns
    -------
    Graph
        A variable for each pixel, in row-major order, whose prior is its likelihood.

    Raises
    ------
    ModelError
        If `noisy` is not a binary matrix, or `flip` is not a probability.

    Examples
    --------
    >>> denoiser([[0, 1], [1, 1]], flip=0.1)
    <Graph: 4 variables, 4 factors, 0 observed>
    """
    noisy, graph = validate_bits(noisy, "The pixels"), Graph()
    if noisy.ndim != 2:
        raise ModelError(f"noisy must have rows and columns, got shape {noisy.shape}.")
    ids = graph.add_variables(noisy.size, BIT_STATES, compute_likelihoods(noisy, flip)).reshape(
        noisy.shape
    )
    agreement = np.array([[1, -1], [-1, 1]])
    graph.add_factor_tables(list_grid_edges(ids), np.exp(coupling * agreement))
    return graph


def validate_bits(bits: ArrayLike, description: str) -> Ints:
    numbers = validate_numbers(bits, description)
    if not np.isin(numbers, (0, 1)).all():
        raise ModelError(f"{description} must each be 0 or 1.")
    return numbers.astype(np.int64)


def _validate_flip(flip: object) -> float:
    if not isinstance(flip, Real) or not 0 <= float(flip) <= 1:
        raise ModelError(f"flip must be a probability from 0 to 1, got {flip!r}.")
    return float(flip)
