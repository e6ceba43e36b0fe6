"""Track a parser's location, so that errors and warnings include the file name and line."""

from typing import Self

from tonggraph_nb.errors import FormatError, ModelError, emit_warning


class SourceLocation:
    """A mutable location in a file, which is converted to a line number only when reported.

    `cursor` is a character offset into `text` or, if `text` is None, a line number (0 for none).
    As a context manager, it converts a `ModelError` to a `FormatError` at the current location.

    >>> with SourceLocation("a.bif", "one\\ntwo") as location:
    ...     location.cursor = 3
    ...     raise ModelError("Expected a number.")
    Traceback (most recent call last):
    tonggraph_nb.errors.FormatError: a.bif, line 2: Expected a number.
    """

    def __init__(self, file_name: str, text: str | None = None) -> None:
        self.file_name, self.text = file_name, text
        self.cursor = 0

    def __str__(self) -> str:
        if self.text is None:
            return f"{self.file_name}, line {self.cursor}" if self.cursor else self.file_name
        token_start = len(self.text) - len(self.text[self.cursor :].lstrip())
        line_number = self.text.count("\n", 0, min(token_start, len(self.text.rstrip()))) + 1
        return f"{self.file_name}, line {line_number}"

    def emit_warning(self, message: str) -> None:
        emit_warning(f"{self}: {message}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ModelError):
            raise FormatError(f"{self}: {error}") from None
