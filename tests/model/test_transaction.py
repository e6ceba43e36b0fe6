"""Every edit is atomic under KeyboardInterrupt, injected at each executed line or by a signal."""

import inspect
import itertools
import pickle
import random
import shutil
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

import tonggraph_nb as tg
from tonggraph_nb.model.model import COLLECTIONS
from tonggraph_nb.store import read_copy

PACKAGE = Path(tg.__file__).parent
TRACED_PATHS = (__file__, *(str(PACKAGE / name) for name in ("graph", "model", "store")))
ROW_PATHS = (str(PACKAGE / "store" / "rows.py"),)
COMMIT_PATHS = (str(PACKAGE / "store"), str(PACKAGE / "model" / "transaction.py"))


def build_graph():
    graph = tg.Graph()
    graph.add_edge(graph.add_node("shed"), graph.add_node(), "NEAR")
    graph.add_variable(name="Rain", owner_id=0, prior=[4, 1], label="rain")
    graph.add_variable(name="Grass", states=["dry", "wet"], posterior=[1, 3])
    graph.add_cpd("Grass", ["Rain"], [0.9, 0.1, 0.2, 0.8])
    graph.add_factor_tables([graph.add_variables(2, priors=[1, 3])], [1, 2, 3, 4])
    graph.add_evidence("Grass", "wet")
    graph.set_position("Grass", (1, 2))
    return graph


def describe_record(record):
    """Return a comparable copy. `repr` would do, but is slow for arrays."""
    values = record if isinstance(record, tuple) else map(record.__getattribute__, record.__slots__)
    return repr([value.tolist() if isinstance(value, np.ndarray) else value for value in values])


def describe_model(model):
    """Return the records, every index and the snapshot, as comparable values."""
    variables, factors, snapshot = model.variables, model.factors, model.get_snapshot()
    return {
        **{
            name: {key: describe_record(getattr(model, name)[key]) for key in getattr(model, name)}
            for name in COLLECTIONS
        },
        "counts": (len(variables), len(factors)),
        "next_id": dict(model.next_id),
        "epoch": model.epoch,
        "names": dict(variables._id_by_name),
        "owned": {owner: set(ids) for owner, ids in variables.owned.items() if ids},
        "cpds": dict(factors.cpd_id_by_child),
        "incidence": [factors.get_incident_factors(id) for id in range(12)],
        "external_ids": dict(model.external_ids),
        "owner_graph": (sorted(model.owner_graph), sorted(model.owner_graph.edges)),
        "snapshot": [
            array.tolist()
            for array in (
                snapshot.variable_ids,
                snapshot.priors,
                snapshot.edge_variable,
                snapshot.tables,
            )
        ],
    }


class Recorder:
    """A listener. Like any listener, it may be called twice with the same list."""

    def __init__(self, model):
        self.transactions = {}
        model.add_listener(self.record_changes)

    def record_changes(self, changes):
        self.transactions[id(changes)] = changes


def run_traced(edit, graph, handle_event):
    """Run `edit`, and call `handle_event` with the location of each line, call and return."""

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(TRACED_PATHS):
            return None
        # An exception in a generator that is being finalized would not propagate.
        is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR
        if event == "line" or (event in ("call", "return") and not is_generator):
            handle_event((frame.f_code, frame.f_lasti, event))
        return trace

    previous_trace = sys.gettrace()
    try:
        sys.settrace(trace)
        edit(graph)
    finally:
        sys.settrace(previous_trace)


def list_event_indices(edit, graph, paths=TRACED_PATHS):
    """Return the indices of the first and last event at each location in `paths`."""
    locations = []
    run_traced(edit, graph, locations.append)
    indexed = [
        (location, index)
        for index, location in enumerate(locations)
        if location[0].co_filename.startswith(paths)
    ]
    return sorted({*dict(indexed).values(), *dict(reversed(indexed)).values()})


def run_with_interrupt(edit, graph, event_index):
    """Raise KeyboardInterrupt at one event, and return it with its traceback."""
    counter = itertools.count()

    def raise_interrupt(_):
        if next(counter) == event_index:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        run_traced(edit, graph, raise_interrupt)
    return caught.value


def assert_idle(model):
    assert (model.depth, model.journal, model.get_lock_count()) == (0, [], 0)


def edit_in_nested_transactions(graph):
    with graph.transaction():
        graph.rename_variable("Rain", "Drizzle")
        with graph.transaction():
            graph.rename_variable("Grass", "Rain")
        graph.rename_variable("Drizzle", "Grass")


def raise_in_transaction(graph):
    with suppress(ZeroDivisionError), graph.transaction():
        graph.remove_factor("Grass")
        graph.rename_variable("Rain", "Drizzle")
        raise ZeroDivisionError


def trigger_compaction(graph):
    with graph.transaction():
        graph.remove_factor(graph.add_factor_table([0, 1, 2, 3], range(16)))


def record_removal_and_addition():
    graph = build_graph()
    recorder = Recorder(graph.model)
    with graph.transaction():
        graph.remove_variable("Grass")
        graph.add_edge(0, graph.add_node("barn"), "NEAR")
        graph.add_factor_tables([graph.add_variables(2)], [1, 2, 3, 4])
    return graph, *recorder.transactions.values()


EDITS = {
    "add_node": lambda graph: graph.add_node("barn"),
    "add_edge": lambda graph: graph.add_edge(1, 0, "FAR"),
    "add_variable": lambda graph: graph.add_variable(None, 1, [1, 2, 3], None, [1, 2, 3], name="A"),
    "add_variables": lambda graph: graph.add_variables(3, [1, 2, 3], [1, 2, 3]),
    "add_factor_table": lambda graph: graph.add_factor_table([0, 2, 3], range(8)),
    "add_factor_tables": lambda graph: graph.add_factor_tables([[0, 2], [1, 3]], [1, 2, 3, 4]),
    "add_cpd": lambda graph: graph.add_cpd(2, [1], [0.5] * 4, keep_prior=True),
    "set_cpd": lambda graph: graph.set_cpd(2, [1], [0.5] * 4),
    "set_table": lambda graph: graph.set_table("Grass", [0.5] * 4),
    "set_prior": lambda graph: graph.set_prior("Rain", [1, 9]),
    "set_parents": lambda graph: graph.set_parents("Grass", [2]),
    "set_states": lambda graph: graph.set_states("Grass", ["wet", "dry", "icy"]),
    "rename_state": lambda graph: graph.rename_state("Grass", "wet", "damp"),
    "remove_factor": lambda graph: graph.remove_factor(1),
    "remove_variable": lambda graph: graph.remove_variable("Rain"),
    "add_evidence": lambda graph: graph.add_evidence("Rain", "true"),
    "remove_evidence": lambda graph: graph.remove_evidence("Grass"),
    "set_position": lambda graph: graph.set_position("Rain", (3, 4)),
    "nested": edit_in_nested_transactions,
    "failed": raise_in_transaction,
    "compaction": trigger_compaction,
}


def check_each_interrupt(template, edit, directory, paths=TRACED_PATHS):
    """Interrupt `edit` at each location in `paths` in turn, on copies of `template`."""
    if directory:
        tg.write(template, directory / "template.db")
        template_bytes = (directory / "template.db").read_bytes()
    else:
        template_bytes = pickle.dumps(template)

    @contextmanager
    def open_copy():
        if directory:
            graph = tg.Graph(shutil.copyfile(directory / "template.db", directory / "model.db"))
            graph.model.storage._connection.execute("PRAGMA synchronous = OFF")
        else:
            graph = pickle.loads(template_bytes)
        with graph:
            yield graph, graph.model.get_snapshot(), [Recorder(graph.model), Recorder(graph.model)]

    with open_copy() as (graph, *_):
        before = describe_model(graph.model)
        edit(graph)
        after = describe_model(graph.model)
    with open_copy() as (graph, *_):
        event_indices = list_event_indices(edit, graph, paths)
    outcomes = set()
    with ThreadPoolExecutor(1) as other_thread:
        for event_index in event_indices:
            with open_copy() as (graph, snapshot, recorders):
                # A notebook keeps the traceback, and so the frames, alive.
                _interrupt = run_with_interrupt(edit, graph, event_index)
                assert_idle(graph.model)
                actual = describe_model(graph.model)
                assert actual in (before, after), event_index
                assert snapshot.tables.tolist() == before["snapshot"][-1]
                outcomes.add(actual == before)
                for recorder in recorders:
                    assert len(recorder.transactions) == (actual != before), event_index
                if directory and graph.path.read_bytes() == template_bytes:
                    assert actual == before, event_index
                elif directory:
                    assert describe_model(read_copy(graph.path)) == actual, event_index
                if actual == before:
                    other_thread.submit(edit, graph).result()
                    # The epochs of rolled-back edits are skipped.
                    assert describe_model(graph.model) | {"epoch": after["epoch"]} == after
                else:
                    other_thread.submit(graph.add_node).result()
    # Rows are written before the commit, so an interrupt there always rolls back.
    assert outcomes == {True, before == after or paths == ROW_PATHS}


@pytest.fixture(params=["memory", "file"])
def directory(request, tmp_path):
    return tmp_path if request.param == "file" else None


@pytest.mark.slow
@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_atomic_at_each_line(name, directory):
    """Each line is interrupted in memory. With a file, only the lines that differ are repeated.

    The commit protocol is the same for all edits, so it is interrupted for three kinds of
    transaction. `persist` and `revert` below are interrupted at every line with a file too.
    """
    file_paths = COMMIT_PATHS if name in ("add_variables", "nested", "failed") else ROW_PATHS
    paths = file_paths if directory else TRACED_PATHS
    check_each_interrupt(build_graph(), EDITS[name], directory, paths)


@pytest.mark.slow
def test_persist_is_atomic_at_each_line(directory):
    template = build_graph()
    run = template.belief_propagation()
    check_each_interrupt(template, lambda graph: graph.persist(run), directory)


@pytest.mark.slow
def test_revert_is_atomic_at_each_line(directory):
    template, changes = record_removal_and_addition()
    check_each_interrupt(template, lambda graph: graph.model.revert(changes), directory)


@pytest.mark.slow
def test_an_outer_transaction_continues_after_an_interrupt_in_a_nested_one():
    template, edit = build_graph(), EDITS["add_factor_tables"]
    with (graph := template.copy()).transaction():
        graph.add_factor_table([0], [1, 2])
        event_indices = list_event_indices(edit, graph)
    for event_index in event_indices:
        with (graph := template.copy()).transaction():
            graph.add_factor_table([0], [1, 2])
            run_with_interrupt(edit, graph, event_index)
            assert (graph.model.depth, graph.model.get_lock_count()) == (1, 1)
        assert graph.model.factors.get_incident_factors(0) in ([0, 2], [0, 2, 3])
        assert graph.factor_count() == len(graph.factors()) in (3, 5)


def test_an_error_does_not_release_ids_or_epochs():
    graph = build_graph()
    with suppress(ZeroDivisionError), graph.transaction():
        discarded_id = graph.add_factor_table([0], [1, 2])
        discarded_epoch = graph.model.epoch
        raise ZeroDivisionError
    assert graph.add_factor_table([0], [2, 1]) == discarded_id + 1
    assert graph.model.epoch > discarded_epoch


class FailingListener:
    call_count = 0

    def raise_error(self, changes):
        self.call_count += 1
        raise ZeroDivisionError


def test_a_failing_listener_is_called_once_and_the_others_are_notified():
    graph, listener = tg.Graph(), FailingListener()
    graph.model.add_listener(listener.raise_error)
    recorder = Recorder(graph.model)
    with pytest.raises(ZeroDivisionError):
        graph.add_variable()
    assert (listener.call_count, len(recorder.transactions), graph.variable_count()) == (1, 1, 1)
    assert_idle(graph.model)


def test_listeners_run_before_the_lock_is_released():
    class LockObserver:
        def record_state(self, changes):
            self.state = graph.model.get_lock_count(), graph.model.in_transaction

    graph, observer = tg.Graph(), LockObserver()
    graph.model.add_listener(observer.record_state)
    graph.add_variable()
    assert observer.state == (1, False)
    assert_idle(graph.model)


def test_a_failing_listener_releases_the_lock_in_an_exit_stack():
    graph, listener = tg.Graph(), FailingListener()
    graph.model.add_listener(listener.raise_error)
    stack = ExitStack()
    stack.enter_context(graph.transaction())
    graph.add_variable()
    with pytest.raises(ZeroDivisionError):
        stack.close()
    assert_idle(graph.model)


def test_a_transaction_works_in_an_exit_stack():
    graph = tg.Graph()
    with ExitStack() as stack:
        stack.enter_context(graph.transaction())
        graph.add_variable()
        assert graph.model.in_transaction
    assert_idle(graph.model)
    assert graph.variable_count() == 1


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX interval timers")
def test_edits_are_atomic_under_real_signals(directory):
    delays = random.Random(0)
    graph = tg.Graph(directory and directory / "model.db")
    recorder = Recorder(graph.model)
    # SIGALRM is left to pytest-timeout. SIGVTALRM follows this process's CPU time.
    previous_handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(60):
            with suppress(KeyboardInterrupt):
                # The timer repeats, because Python discards an exception in a GC callback.
                signal.setitimer(signal.ITIMER_VIRTUAL, delays.uniform(0.0001, 0.002), 1)
                while True:
                    with graph.transaction():
                        graph.add_factor_table([graph.add_variable()], [1, 2])
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            assert_idle(graph.model)
            count = len(recorder.transactions)
            assert graph.variable_count() == graph.factor_count() == count
            assert graph.model.get_snapshot().tables.tolist() == [1, 2] * count
            if directory:
                with closing(sqlite3.connect(graph.path)) as connection:
                    assert connection.execute("SELECT count(*) FROM factors").fetchone() == (count,)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)
        graph.close()
