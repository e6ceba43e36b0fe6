"""The widget that receives uploads, and keeps a copy of the model for when the kernel is gone."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypedDict

import anywidget
import traitlets

from tonggraph_nb.drawing.assets import bundle_script

# The kernel holds an upload in memory. Only an SQLite file can be readable at this size.
MAX_UPLOAD_BYTES = 512 * 2**20


class TransferEvent(TypedDict, total=False):
    type: Literal["attached", "start", "chunk", "finish"]
    names: list[str]
    """With "start": the chosen files."""
    byte_count: int
    """With "start": their total size."""
    index: int
    """With "chunk": the file that the message's buffer continues."""


class Upload(NamedTuple):
    files: list[tuple[str, bytearray]]
    """The name and content of each."""
    byte_count: int
    """The size that the browser announced."""


class Transfer(anywidget.AnyWidget):
    """The Open button. Files arrive in chunks, since Jupyter limits a message to 10 MB."""

    _esm = bundle_script("tonggraph_nb.widgets", "transfer.js")
    hint = traitlets.Unicode().tag(sync=True)
    max_upload_bytes = traitlets.Int(MAX_UPLOAD_BYTES).tag(sync=True)
    backup = traitlets.Bytes().tag(sync=True)
    backup_name = traitlets.Unicode().tag(sync=True)

    def __init__(
        self, hint: str, handle_upload: Callable[[Upload], None], handle_view: Callable[[], None]
    ) -> None:
        super().__init__(hint=hint)
        self._handle_upload, self._handle_view = handle_upload, handle_view
        self._upload: Upload | None = None
        self.on_msg(self._handle_event)

    def _handle_event(self, _: object, event: TransferEvent, buffers: Sequence[bytes]) -> None:
        match event["type"]:
            case "attached":
                self._handle_view()
            case "start":
                files = [(name, bytearray()) for name in event["names"]]
                self._upload = Upload(files, event["byte_count"])
            case "chunk" if self._upload:
                if sum(len(data) for _, data in self._upload.files) < self.max_upload_bytes:
                    self._upload.files[event["index"]][1].extend(buffers[0])
            case "finish" if self._upload:
                upload, self._upload = self._upload, None
                self._handle_upload(upload)
