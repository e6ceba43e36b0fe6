"""The models of the course, against their definitions and against other ways to the answer."""

import itertools
import math

import networkx as nx
import numpy as np
import pytest

import tonggraph_nb as tg
from tests.support.reference import (
    enumerate_joint_weights,
    enumerate_marginals,
    to_probability_dict,
)
from tonggraph_nb import examples


def list_words(length):
    return np.array(list(itertools.product((0, 1), repeat=length)))


def test_the_hamming_code_is_perfect():
    code = examples.hamming_code()
    codewords = np.array([code.encode(message) for message in list_words(4)])
    distances = (list_words(7)[:, None] != codewords).sum(axis=2)
    assert ((distances <= 1).sum(axis=1) == 1).all()
    assert (codewords[:, :4] == list_words(4)).all()


def test_the_hamming_code_has_the_checks_of_the_classic_model():
    allowed = {
        word for word, weight in enumerate_joint_weights(examples.load("hamming")).items() if weight
    }
    code = examples.hamming_code()
    assert allowed == {tuple(map(str, code.encode(message))) for message in list_words(4)}


@pytest.mark.parametrize("seed", range(8))
def test_encoding_and_decoding_agree_with_a_list_of_all_codewords(seed):
    checks = np.random.default_rng(seed).integers(2, size=(4, 9))
    checks[:, seed] = 1
    checks = np.vstack([checks, checks[0]])  # a redundant check
    code = examples.ParityCode(checks)
    codewords = list_words(9)[~(list_words(9) @ checks.T % 2).any(axis=1)]
    messages = list_words(len(code.message_bits))
    encoded = np.array([code.encode(message) for message in messages])
    assert sorted(encoded.tolist()) == codewords.tolist()
    assert (encoded[:, code.message_bits] == messages).all()

    received = examples.flip_bits(codewords[-1], 0.3, seed)
    weights = np.where(codewords == received, 0.8, 0.2).prod(axis=1)
    ones = code.decoder(received, 0.2).query().xs("1", level="state")["probability"]
    assert ones.to_numpy() == pytest.approx(weights @ codewords / weights.sum())


@pytest.mark.parametrize(("length", "seed"), [*((60, seed) for seed in range(5)), (500, 0)])
def test_an_ldpc_code_is_regular_with_no_shortest_loop(length, seed):
    checks = examples.ldpc_code(length, seed).checks
    assert (checks.sum(axis=0) == 3).all()
    assert (checks.sum(axis=1) == 6).all()
    assert nx.girth(nx.Graph((bit, ~check) for check, bit in np.argwhere(checks))) >= 6
    assert (checks == examples.ldpc_code(length, seed).checks).all()
    assert (checks != examples.ldpc_code(length, seed + 1).checks).any()


def test_the_channel_flips_its_share_of_zeros_and_of_ones():
    bits = np.repeat([[0], [1]], 20_000, axis=1)
    flipped = examples.flip_bits(bits, 0.1) != bits
    assert flipped.mean(axis=1) == pytest.approx([0.1, 0.1], abs=0.01)
    assert (flipped != (examples.flip_bits(bits, 0.1, seed=1) != bits)).any()


def test_the_house_is_the_same_picture_at_any_size():
    small, large = examples.house(32), examples.house(96)
    assert (small == large[1::3, 1::3]).all()
    assert 0.3 < small.mean() < 0.5


def test_the_denoiser_is_an_ising_model():
    noisy = np.array([[0, 1, 1], [0, 0, 1]])
    pictures = list_words(6).reshape(-1, 2, 3)
    spins = 2 * pictures - 1
    agreement = (spins[:, 1:] * spins[:, :-1]).sum(axis=(1, 2))
    agreement += (spins[:, :, 1:] * spins[:, :, :-1]).sum(axis=(1, 2))
    weights = np.exp(0.7 * agreement) * np.where(pictures == noisy, 0.85, 0.15).prod(axis=(1, 2))
    ones = examples.denoiser(noisy, 0.15, 0.7).query().xs("1", level="state")["probability"]
    assert ones.to_numpy() == pytest.approx(weights @ list_words(6) / weights.sum())


def test_rivals_are_weighed_by_the_pairs_that_differ():
    for states, weight in enumerate_joint_weights(examples.rivals(3)).items():
        trues = [state == "true" for state in states]
        priors = zip([0.6, 0.55, 0.5, 0.5], trues, strict=True)
        prior = math.prod(p if is_true else 1 - p for p, is_true in priors)
        assert weight == pytest.approx(prior * 3 ** (sum(trues) * (4 - sum(trues))))


def test_the_river_is_a_hidden_markov_chain_along_its_owners():
    river = examples.river(5)
    expected = enumerate_marginals(river)
    for index in range(5):
        polluted = (1 - 0.89 ** (index + 1)) / 11
        assert expected[f"Polluted{index}", "true"] == pytest.approx(polluted)
        assert expected[f"Alarm{index}", "true"] == pytest.approx(0.05 + 0.75 * polluted)
        assert river.get_variable(f"Alarm{index}").owner_id == river.get_node(f"station-{index}").id
    assert river.compile_active_subgraph("Alarm1", radius=2)["graph_nodes"] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("sign", "state", "cause"),
    [
        ("Drips", True, "GasketWorn"),
        ("Bitter", True, "GrindTooFine"),
        ("WhiteFlakes", True, "HardWater"),
        ("LightOn", False, "Unplugged"),
        ("PumpHums", False, "PumpWorn"),
        ("Steam", False, "TankEmpty"),
        ("Sour", True, "ElementBurnt"),
        ("Crema", False, "BeansStale"),
        ("SlowFlow", True, "GrindTooFine"),
    ],
)
def test_each_sign_of_the_espresso_machine_points_to_its_cause(sign, state, cause):
    machine = examples.espresso_machine()
    before, after = (
        to_probability_dict(machine.query(cause, evidence)) for evidence in ({}, {sign: state})
    )
    assert after[cause, "true"] > 1.5 * before[cause, "true"]


def test_the_broken_machine_differs_in_five_tables():
    def collect_values(graph):
        return {v.name: (v.prior, graph.get_factor(v.name).values) for v in graph.variables()}

    reference, broken = (
        collect_values(examples.espresso_machine(broken=each)) for each in (False, True)
    )
    differing = [name for name in reference if reference[name] != broken[name]]
    assert differing == ["PumpWorn", "LightOn", "WhiteFlakes", "Drips", "Bitter"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: examples.ldpc_code(10), "length"),
        (lambda: examples.ldpc_code(61), "length must be even, got 61"),
        (lambda: examples.ParityCode([[0, 0]]), "at least one 1"),
        (lambda: examples.ParityCode([1, 1]), "must be a matrix"),
        (lambda: examples.ParityCode([[1] * 40]).decoder([0] * 40, 0.1), "16 bits at most"),
        (lambda: examples.hamming_code().encode([1, 0]), "has 4 bits, not 2"),
        (lambda: examples.flip_bits([0, 2], 0.1), "0 or 1"),
        (lambda: examples.flip_bits([0, 1], 10), "from 0 to 1"),
        (lambda: examples.denoiser([0, 1], 0.1), "rows and columns"),
        (lambda: examples.river(0), "stations"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(tg.ModelError, match=message):
        call()
