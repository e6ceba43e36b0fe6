"""Open and Save: uploads, files beside the notebook, and the label of the model's location."""

import re

import pytest

import tonggraph_nb as tg
from tests.widgets.support import get_error_messages, send_event

UNNORMALIZED = (
    b"network n {} variable Coin { type discrete [2] {a, b}; } probability (Coin) { table 3, 1; }"
)


@pytest.fixture
def view(tmp_path, monkeypatch, open_workbench, sprinkler):
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "notes.ipynb"))
    return open_workbench(sprinkler).toolbar.file_view


def get_location(view):
    return re.sub("<.*?>", "", view.location_label.value)


def save_to_file(view, name):
    view.save_menu.value = "bind"
    view.name_box.value = name
    view.bind_button.click()


def upload_file(view, name, content, byte_count=None):
    send_event(view.transfer, type="start", names=[name], byte_count=byte_count or len(content))
    for chunk in (content[:5], content[5:]):
        view.transfer._handle_custom_msg({"type": "chunk", "index": 0}, [chunk])
    send_event(view.transfer, type="finish")


def test_save_binds_the_same_graph_and_an_example_says_that_it_is_unbound(
    view, sprinkler, tmp_path
):
    assert get_location(view) == "model · in memory"
    save_to_file(view, "lawn")
    assert get_location(view) == "lawn · saved to lawn.db"
    sprinkler.add_evidence("Rain", True)
    assert tg.read(tmp_path / "lawn.db").get_evidence() == {"Rain": "true"}
    view.examples_menu.value = "asia"
    assert get_location(view) == "asia · in memory"
    assert "no longer go to lawn.db" in view._notice.value
    sprinkler.close()


def test_save_replaces_a_file_only_when_confirmed(view, sprinkler, tmp_path):
    tg.write(tg.examples.load("asia"), path := tmp_path / "lawn.db")
    save_to_file(view, "lawn.db")
    assert tg.read(path).variable_count() == 8
    view.replace_button.click()
    sprinkler.remove_variable("Rain")
    assert tg.read(path).variable_count() == 3
    sprinkler.close()


@pytest.mark.parametrize("name", ["", "../lawn", "a/b.db", ".db"])
def test_save_rejects_a_name_with_a_directory(view, name):
    save_to_file(view, name)
    assert "file name with no directory" in get_error_messages(view._notice)[0]
    assert get_location(view) == "model · in memory"


def test_open_lists_and_opens_files_under_the_notebook(view, tmp_path):
    for name in ("models/asia.bif", "asia.db", ".hidden/asia.bif"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        tg.write(tg.examples.load("asia"), tmp_path / name)
    (tmp_path / "link").symlink_to(tmp_path.parent)
    for name, expected in (("models/asia.bif", "in memory"), ("asia.db", "saved to asia.db")):
        view.browse_button.click()
        assert [label for label, _ in view.file_menu.options] == ["asia.db", "models/asia.bif"]
        view.file_menu.value = name
        view.open_button.click()
        assert get_location(view) == f"asia · {expected}"
    view.session.graph.close()


def test_voila_has_no_access_to_the_server_files(monkeypatch, request):
    monkeypatch.setenv("VOILA_KERNEL_ID", "1")
    view = request.getfixturevalue("view")
    assert view.browse_button.layout.display == "none"
    assert "bind" not in dict(view.save_menu.options).values()
    view.browse_button.click()
    assert not view.file_menu.options


def test_open_offers_to_normalize_only_when_that_corrects_the_file(view, sprinkler):
    upload_file(view, "coin.bif", UNNORMALIZED.replace(b"3, 1", b"0, 0"))
    assert not view.normalize_prompt.is_open
    upload_file(view, "coin.bif", UNNORMALIZED)
    assert view.normalize_prompt.is_open
    assert view.session.graph is sprinkler
    view.normalize_button.click()
    assert view.session.graph.get_factor("Coin").values == [0.75, 0.25]
    assert not view.normalize_prompt.is_open
    assert not get_error_messages(view._notice)


@pytest.mark.parametrize(("byte_count", "expected"), [(99, "incomplete"), (2**40, "limited to")])
def test_a_partial_upload_is_rejected(view, byte_count, expected):
    upload_file(view, "coin.bif", UNNORMALIZED, byte_count)
    assert expected in view._notice.value
