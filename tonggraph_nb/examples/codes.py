"""Parity-check codes. A word x is a codeword when Hx = 0, modulo 2."""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from tonggraph_nb.errors import ModelError
from tonggraph_nb.examples.bits import BIT_STATES, compute_likelihoods, validate_bits
from tonggraph_nb.graph import Graph
from tonggraph_nb.model.records import Bools, Ints
from tonggraph_nb.model.values import validate_count

# A check on k bits is a table of 2^k cells, so wider ones make decoding slow.
_MAX_BITS_PER_CHECK = 16
# The usual regular code of rate one half.
_CHECKS_PER_BIT, _BITS_PER_CHECK = 3, 6
# Shorter codes have too few pairs of bits for no two checks to share one.
_MIN_LDPC_LENGTH = 60


class ParityCode:
    """A binary linear code, defined by its parity-check matrix H.

    Parameters
    ----------
    checks : array_like
        H, with a row for each check and a column for each bit.

    Attributes
    ----------
    checks : ndarray
        H.
    length : int
        The number of bits in a codeword.
    message_bits : ndarray
        The indices of the message in a codeword.

    Examples
    --------
    >>> code = ParityCode([[1, 1, 0], [0, 1, 1]])
    >>> code, code.encode([1]).tolist()
    (<ParityCode: 3 bits carry 1, under 2 checks>, [1, 1, 1])
    """

    def __init__(self, checks: ArrayLike) -> None:
        self.checks = validate_bits(checks, "The entries of the checks")
        if self.checks.ndim != 2 or not self.checks.any(axis=1).all():
            raise ModelError("checks must be a matrix, with at least one 1 in each row.")
        self.length = self.checks.shape[1]
        self._reduced_checks, self._parity_bits = _reduce_rows(self.checks)
        self.message_bits = np.setdiff1d(np.arange(self.length), self._parity_bits)

    def __repr__(self) -> str:
        return (
            f"<ParityCode: {self.length:,} bits carry {len(self.message_bits):,}, "
            f"under {len(self.checks):,} checks>"
        )

    def encode(self, message: ArrayLike) -> Ints:
        """Encode a message.

        Parameters
        ----------
        message : array_like
            One bit for each of `message_bits`.

        Returns
        -------
        ndarray
            The codeword that has `message` at `message_bits`.
        """
        word = np.zeros(self.length, dtype=np.int64)
        word[self.message_bits] = _validate_length(message, len(self.message_bits), "message")
        word[self._parity_bits] = self._reduced_checks @ word % 2
        return word

    def syndrome(self, word: ArrayLike) -> Ints:
        """Compute Hx modulo 2.

        Parameters
        ----------
        word : array_like
            x, with `length` bits.

        Returns
        -------
        ndarray
            1 for each check that `word` violates.
        """
        return self.checks @ _validate_length(word, self.length, "word") % 2

    def decoder(self, received: ArrayLike, flip: float) -> Graph:
        """Build the posterior over the sent codeword.

        Parameters
        ----------
        received : array_like
            The output of a binary symmetric channel, with `length` bits.
        flip : float
            The probability that the channel flips a bit.

        Returns
        -------
        Graph
            The variables Bit1, Bit2 and so on, with a factor for each check.

        Raises
        ------
        ModelError
            If a check covers more than 16 bits.
        """
        if (max_bit_count := self.checks.sum(axis=1).max(initial=0)) > _MAX_BITS_PER_CHECK:
            raise ModelError(
                f"A check may cover {_MAX_BITS_PER_CHECK} bits at most, not {max_bit_count}."
            )
        graph = Graph()
        priors = compute_likelihoods(_validate_length(received, self.length, "word"), flip)
        with graph.transaction():
            for bit, prior in enumerate(priors, start=1):
                graph.add_variable(name=f"Bit{bit}", states=BIT_STATES, prior=prior)
            for scope in map(np.flatnonzero, self.checks):
                even = 1 - np.indices((2,) * len(scope)).sum(axis=0) % 2
                graph.add_factor_table(scope.tolist(), even)
        return graph


def hamming_code() -> ParityCode:
    """Build the (7,4) Hamming code.

    Returns
    -------
    ParityCode
        The code with the checks of `load("hamming")`.

    Examples
    --------
    >>> hamming_code().encode([0, 1, 1, 0]).tolist()
    [0, 1, 1, 0, 0, 0, 1]
    """
    return ParityCode([[1, 1, 1, 0, 1, 0, 0], [0, 1, 1, 1, 0, 1, 0], [1, 0, 1, 1, 0, 0, 1]])


def ldpc_code(length: int, seed: int = 0) -> ParityCode:
    """Build a random (3,6)-regular LDPC code whose factor graph has no cycle of length 4.

    Parameters
    ----------
    length : int
        The number of bits: even, and at least 60.
    seed : int
        The seed of the random generator.

    Returns
    -------
    ParityCode
        A code with three checks on each bit and six bits in each check.

    Raises
    ------
    ModelError
        If `length` is odd or less than 60.

    Examples
    --------
    >>> ldpc_code(96)
    <ParityCode: 96 bits carry 48, under 48 checks>
    """
    length = validate_count(length, "length", minimum=_MIN_LDPC_LENGTH)
    if length % 2:
        raise ModelError(f"length must be even, got {length}.")
    random = np.random.default_rng(seed)
    sockets = random.random(_CHECKS_PER_BIT * length).argsort() % length
    scopes = sockets.reshape(-1, _BITS_PER_CHECK)
    while positions := _find_four_cycles(scopes):
        for position in positions:
            other_position = int(random.random() * len(sockets))
            sockets[position], sockets[other_position] = sockets[other_position], sockets[position]
    checks = np.zeros((len(scopes), length), dtype=np.int64)
    np.put_along_axis(checks, scopes, 1, axis=1)
    return ParityCode(checks)


def _find_four_cycles(scopes: Ints) -> list[int]:
    """The flat positions of bits that repeat in a check, or repeat an earlier check's pair."""
    pairs, positions = set(), set()
    for check, scope in enumerate(scopes.tolist()):
        for (_, a), (index, b) in combinations(enumerate(scope), 2):
            pair = min(a, b), max(a, b)
            if a == b or pair in pairs:
                positions.add(check * len(scope) + index)
            pairs.add(pair)
    return sorted(positions)


def _reduce_rows(checks: Ints) -> tuple[Bools, list[int]]:
    """Gauss-Jordan elimination modulo 2, from the last bit: rows that each fix one parity bit."""
    rows = checks.astype(bool)
    pivots: list[int] = []
    for bit in reversed(range(rows.shape[1])):
        rank = len(pivots)
        if rows[rank:, bit].any():
            pivot_row = rank + int(rows[rank:, bit].argmax())
            rows[[rank, pivot_row]] = rows[[pivot_row, rank]]
            others = np.flatnonzero(rows[:, bit])
            rows[others[others != rank]] ^= rows[rank]
            pivots.append(bit)
    return rows[: len(pivots)], pivots


def _validate_length(bits: ArrayLike, length: int, description: str) -> Ints:
    bits = validate_bits(bits, f"The bits of a {description}").ravel()
    if len(bits) != length:
        raise ModelError(f"A {description} of this code has {length:,} bits, not {len(bits):,}.")
    return bits
