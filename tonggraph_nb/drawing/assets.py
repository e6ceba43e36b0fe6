"""Read the ES modules and style sheets in a package's `static/` directory.

anywidget takes one module as text, and an exported page is one file, so neither can resolve a
relative import. `bundle_script` links the modules when Python imports them, with no build step.
Each dependency is wrapped in a function, which keeps its scope private and returns its exports.

The linker supports a subset of the module syntax, with each statement at the start of a line::

    import { first, second } from "./module.js";
    export function name ...     (also async function, const and class)

Only the entry module may use other forms of `export`, such as `export default`.
"""

import json
import re
from graphlib import TopologicalSorter
from importlib.resources import files

_IMPORT = re.compile(r'^import (?P<names>\{[\w\s,]*\}) from "\./(?P<module>[\w.-]+)";', re.M)
_EXPORT = re.compile(r"^export (?=(?:async function|function|const|class) (\w+))", re.M)


def bundle_script(package: str, entry: str) -> str:
    """Return one ES module with the code of `entry` and of all that it imports.

    Raises `ValueError` for an unsupported `import` or `export`, or for an import cycle.
    """
    sources: dict[str, str] = {}
    dependencies: dict[str, list[str]] = {}
    pending = [entry]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name] = _read_static_file(package, name)
            dependencies[name] = [match["module"] for match in _IMPORT.finditer(sources[name])]
            pending += dependencies[name]
    modules = (
        _link_module(name, sources[name], is_entry=name == entry)
        for name in TopologicalSorter(dependencies).static_order()
    )
    return "\n".join(["const $modules = {};", *modules])


def read_styles(package: str, *file_names: str) -> str:
    """Return the concatenated text of these style sheets."""
    return "\n".join(_read_static_file(package, name) for name in file_names)


def _read_static_file(package: str, file_name: str) -> str:
    return (files(package) / "static" / file_name).read_text("utf-8")


def _link_module(name: str, source: str, *, is_entry: bool) -> str:
    """Replace a module's imports, and a dependency's exports, with entries of `$modules`."""
    body = _IMPORT.sub(r'const \g<names> = $modules["\g<module>"];', source)
    if not is_entry:
        exports = ", ".join(_EXPORT.findall(body))
        body = _EXPORT.sub("", body)
        body = f"$modules[{json.dumps(name)}] = (() => {{\n{body}\nreturn {{ {exports} }};\n}})();"
    keywords = "import" if is_entry else "import|export"
    if statement := re.search(rf"^(?:{keywords})\b.*", body, re.M):
        raise ValueError(
            f"Cannot link {statement[0]!r} in {name}. Use named imports from './module.js', "
            "and put `export` before a function, const or class declaration."
        )
    return body
