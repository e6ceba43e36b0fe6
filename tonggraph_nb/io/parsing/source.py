"""The input of a model parser."""

from dataclasses import dataclass

from tonggraph_nb.io.disk import decode


@dataclass(frozen=True, slots=True)
class SourceFile:
    """The decompressed content of a file, and the `name` that error messages use for it."""

    data: bytes
    name: str
    encoding: str | None = None
    """Overrides the detected or declared encoding."""

    def decode_text(self) -> str:
        return decode(self.data, self.name, self.encoding)
