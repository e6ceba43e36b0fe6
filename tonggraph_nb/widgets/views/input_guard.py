"""The invisible widget that runs `input_guard.js` over the workbench that contains it."""

import anywidget

from tonggraph_nb.drawing.assets import bundle_script


class InputGuard(anywidget.AnyWidget):
    """Filters double clicks and keys on closed menus, and keeps the focus in the workbench.

    A button opts in with the CSS class `tg-single-click`, and a menu with `tg-action-menu`.
    """

    _esm = bundle_script("tonggraph_nb.widgets", "input_guard.js")
