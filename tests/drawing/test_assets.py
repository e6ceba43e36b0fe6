import re

import pytest

from tonggraph_nb.drawing import assets


@pytest.fixture
def sources(monkeypatch):
    """The text of each module, by file name, in place of a package's static files."""
    text_by_name = {}
    monkeypatch.setattr(assets, "_read_static_file", lambda _, name: text_by_name[name])
    return text_by_name


def test_a_shared_dependency_is_linked_once_before_its_importers(sources):
    sources["main.js"] = 'import { b } from "./b.js";\nimport {\n  a,\n} from "./a.js";\nmain();'
    sources["b.js"] = 'import { a } from "./a.js";\nexport class b {}'
    sources["a.js"] = "export function a() {}"
    script = assets.bundle_script("package", "main.js")
    assert re.findall(r"function a|class b|main\(", script) == ["function a", "class b", "main("]


@pytest.mark.parametrize(
    "statement",
    ['import * as a from "./a.js";', 'import { a } from "lodash";', "export default 1;"],
)
def test_unsupported_syntax_is_reported_with_its_module(sources, statement):
    sources.update({"main.js": 'import { b } from "./b.js";', "b.js": statement})
    with pytest.raises(ValueError, match=re.escape(f"Cannot link {statement!r} in b.js")):
        assets.bundle_script("package", "main.js")


def test_an_import_cycle_is_refused(sources):
    sources.update({"a.js": 'import { b } from "./b.js";', "b.js": 'import { a } from "./a.js";'})
    with pytest.raises(ValueError, match="cycle"):
        assets.bundle_script("package", "a.js")


@pytest.mark.parametrize(
    ("package", "entry", "expected_exports"),
    [
        ("tonggraph_nb.drawing", "widget.js", ["export default"]),
        ("tonggraph_nb.drawing", "page.js", []),
        ("tonggraph_nb.widgets", "grid.js", ["export default"]),
    ],
)
def test_shipped_entry_modules_link_with_no_imports_left(package, entry, expected_exports):
    script = assets.bundle_script(package, entry)
    assert re.findall(r"^(?:import|export) \S+", script, re.M) == expected_exports
    assert "</script" not in script
