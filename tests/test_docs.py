"""The manual's code runs, and its links lead somewhere."""

import doctest
import re
from pathlib import Path

import pytest

import tonggraph_nb as tg

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_the_code_runs_and_prints_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {"tg": tg}
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for block in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if block.startswith(">>>"):
            example = doctest.DocTestParser().get_doctest(block, scope, page.name, None, 0)
            assert not runner.run(example, clear_globs=False).failed
            scope = example.globs
        else:
            exec(block, scope)
    for value in scope.values():
        if isinstance(value, tg.Workbench):
            value.close()


@each_page
def test_link_targets_exist(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
