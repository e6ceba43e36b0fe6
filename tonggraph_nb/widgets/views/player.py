"""The widget that displays a scene and plays its frames. `drawing.playback` has its payloads."""

import base64
from typing import Any

import anywidget
import traitlets

from tonggraph_nb.drawing.assets import bundle_script, read_styles
from tonggraph_nb.drawing.playback import PLAYER_STYLES, DownloadMessage


class Player(anywidget.AnyWidget):
    _esm = bundle_script("tonggraph_nb.drawing", "widget.js")
    _css = read_styles("tonggraph_nb.drawing", "player.css") + read_styles(
        "tonggraph_nb.widgets", "workbench.css", "check.css", "pickers.css", "posteriors.css"
    )
    styles = traitlets.Dict(dict(PLAYER_STYLES)).tag(sync=True)
    scene: Any = traitlets.Dict().tag(sync=True)
    """A `ScenePayload`."""
    frames: Any = traitlets.Dict().tag(sync=True)
    """A `FramesPayload`, or empty while there is no current result."""
    classes: Any = traitlets.Dict().tag(sync=True)
    """A `ClassesPayload`."""

    def send_file(self, name: str, content: bytes, copy: bool = False) -> None:
        """Have the browser download a file or, with `copy`, put it on the clipboard if allowed."""
        self.send(DownloadMessage(name=name, content=base64.b64encode(content).decode(), copy=copy))
