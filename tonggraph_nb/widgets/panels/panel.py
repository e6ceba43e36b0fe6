"""The base class of a tab, the registry of tabs, and the widget that shows one group of them."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import ipywidgets as widgets

from tonggraph_nb.widgets.controls import add_classes
from tonggraph_nb.widgets.state.command_queue import Refresh
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.views.graph_view import Highlights
from tonggraph_nb.widgets.views.toolbar import Message
from tonggraph_nb.widgets.views.view import View

type TabGroupName = Literal["editors", "results"]
"""The tabs beside the canvas, or those under it."""


class Panel(View):
    """The content of a tab. Its attributes and hooks are all that `Workbench` knows about it."""

    canvas_view: View | None = None
    """For an editor: a view that replaces the canvas while the tab is open."""
    detail_view: View | None = None
    """For an editor: a view that replaces the result tabs while the tab is open."""
    is_detail_visible = True
    """Whether `detail_view` has anything to show. `render_widgets` may change it."""
    status_override: Message | None = None
    """For an editor: replaces the run's summary in the toolbar while the tab is open."""

    def get_highlights(self) -> Highlights:
        """What to mark on the canvas while the tab is open."""
        return Highlights()

    def get_tab_classes(self) -> Sequence[str]:
        """CSS classes for the tab group, whether or not the tab is open."""
        return ()

    def start_tasks(self, is_open: bool) -> None:
        """Called after each full render, so that these tasks do not delay the picture."""


class PanelRegistration(NamedTuple):
    title: str
    tab_group: TabGroupName
    sort_key: int
    create_panel: Callable[[Session], Panel]


PANEL_REGISTRY: dict[str, PanelRegistration] = {}
"""By title."""


def register_panel[P: Callable[[Session], Panel]](
    title: str, tab_group: TabGroupName, sort_key: int
) -> Callable[[P], P]:
    """A class decorator that gives each new workbench this tab, in ascending `sort_key` order."""

    def register_class(panel_class: P) -> P:
        PANEL_REGISTRY[title] = PanelRegistration(title, tab_group, sort_key, panel_class)
        return panel_class

    return register_class


class TabGroup(widgets.Tab):
    """The registered panels of one group, of which only the open one is rendered."""

    _dom_classes: tuple[str, ...]

    def __init__(self, session: Session, name: TabGroupName) -> None:
        registrations = [entry for entry in PANEL_REGISTRY.values() if entry.tab_group == name]
        registrations.sort(key=lambda entry: entry.sort_key)
        self.panels = {entry.title: entry.create_panel(session) for entry in registrations}
        super().__init__(list(self.panels.values()), titles=list(self.panels))
        add_classes(self, "tg-tabs", f"tg-{name}")
        self._session, self._base_classes = session, tuple(self._dom_classes)
        self.observe(self._handle_selection, "selected_index")

    @property
    def open_panel(self) -> Panel:
        return self.children[self.selected_index or 0]

    def select_tab(self, title: str) -> None:
        """Open the tab `title`, if it is in this group."""
        if title in self.panels:
            self.selected_index = list(self.panels).index(title)

    def render_widgets(self) -> None:
        self._clear_hidden_panels().render_widgets()

    def render_stale(self) -> None:
        self._clear_hidden_panels().render_stale()

    def start_tasks(self) -> None:
        """Start each panel's tasks, and apply the CSS classes that result from earlier ones."""
        for panel in self.children:
            panel.start_tasks(panel is self.open_panel)
        panel_classes = (name for panel in self.children for name in panel.get_tab_classes())
        self._dom_classes = (*self._base_classes, *panel_classes)

    def _clear_hidden_panels(self) -> Panel:
        """Returns the open panel."""
        open_panel = self.open_panel
        for panel in self.children:
            if panel is not open_panel:
                panel.clear_output()
        return open_panel

    def _handle_selection(self, _: object) -> None:
        if not self._session.queue.is_consumer_thread:
            self._session.queue.execute_command(Refresh())
