"""Lexical analysis that the text formats share: quoted strings, comments and numbers."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise

import numpy as np

from tonggraph_nb.errors import ModelError
from tonggraph_nb.io.parsing.location import SourceLocation
from tonggraph_nb.model.records import Floats

# Decoded text never contains NUL, so a placeholder cannot collide with the file's content.
_PLACEHOLDER = re.compile("\0([0-9]+)\0")
# Every integer of up to 18 digits fits in int64.
_MAX_INTEGER_DIGITS = 18


class MaskedText:
    """Text with its comments removed and each quoted string replaced by a placeholder token.

    The result can be split at any punctuation, and has the original line numbers. `pattern`
    matches a comment, a string or an unquoted interval; its group `open` matches if the closing
    delimiter is missing. `location` is rebound to the masked text.
    """

    def __init__(self, text: str, pattern: re.Pattern[str], location: SourceLocation) -> None:
        self._strings: list[str] = []

        def mask_match(match: re.Match[str]) -> str:
            lexeme = match[0]
            if match["open"] is not None:
                location.cursor = match.start()
                raise ModelError(f"Unterminated string or comment: {format_excerpt(lexeme)}.")
            newlines = "\n" * lexeme.count("\n")
            if lexeme[0] not in '"[':
                return newlines or " "
            self._strings.append(lexeme[1:-1] if lexeme[0] == '"' else lexeme)
            return f" \0{len(self._strings) - 1}\0 {newlines}"

        location.text = text  # `mask_match` reports offsets into the original text
        location.text = self.text = pattern.sub(mask_match, text)

    def restore_strings(self, fragment: str) -> str:
        """Replace each placeholder in `fragment` with its string, without the quotes."""
        if "\0" not in fragment:
            return fragment
        return _PLACEHOLDER.sub(lambda match: self._strings[int(match[1])], fragment)

    def format_excerpt(self, fragment: str) -> str:
        return format_excerpt(self.restore_strings(fragment))


class TokenStream(SourceLocation):
    """A sequential reader of whitespace-separated tokens. `cursor` is a token index."""

    def __init__(self, file_name: str, text: str) -> None:
        super().__init__(file_name)
        self._text = text
        self._tokens = text.split()
        self._next_index = 0

    def __str__(self) -> str:
        token = next(islice(re.finditer(r"\S+", self._text), self.cursor, None), None)
        offset = token.start() if token else len(self._text.rstrip())
        line_number = self._text.count("\n", 0, offset) + 1
        return f"{self.file_name}, line {line_number}"

    @property
    def remaining_count(self) -> int:
        return len(self._tokens) - self._next_index

    def is_at_line_start(self) -> bool:
        """Return whether the next token is the first on its line."""
        end = len(self._text.rsplit(maxsplit=self.remaining_count)[0])
        return self._text[end:].lstrip(" \t").startswith("\n")

    def read_tokens(self, count: int, description: str) -> list[str]:
        """Consume `count` tokens, and move `cursor` to the first of them."""
        if count > self.remaining_count:
            self.cursor = len(self._tokens)
            raise ModelError(f"Expected {description}, got end of file. Is the file truncated?")
        self.cursor, self._next_index = self._next_index, self._next_index + count
        return self._tokens[self.cursor : self._next_index]

    def read_remaining(self) -> list[str]:
        return self.read_tokens(self.remaining_count, "")

    def read_integer(self, description: str) -> int:
        index = self._next_index
        if index < len(self._tokens) and is_integer(token := self._tokens[index]):  # fast path
            self.cursor, self._next_index = index, index + 1
            return int(token)
        return parse_integer(self.read_tokens(1, description)[0], description)

    def read_index(self, count: int, item_type: str) -> int:
        """Consume an index into `count` items."""
        if (index := self.read_integer(f"a {item_type} index")) >= count:
            raise ModelError(
                f"There is no {item_type} {index}: valid indices are 0 to {count - 1}."
            )
        return index

    def read_numbers(self, count: int) -> Floats:
        tokens = self.read_tokens(count, f"a table of {count} values")
        try:
            return parse_numbers(tokens)
        except ModelError:
            self.cursor += find_non_number(tokens)
            raise


def format_excerpt(text: str) -> str:
    """Quote the start of the first line of `text`, for an error message."""
    line = " ".join(text.lstrip()[:200].partition("\n")[0].split())
    return repr(line if len(line) <= 40 else line[:40] + "…")


def is_number(token: str) -> bool:
    try:
        float(token)
    except ValueError:
        return False
    return "_" not in token


def is_integer(token: str) -> bool:
    """Return whether `token` is a non-negative decimal integer that fits in int64."""
    return token.isascii() and token.isdigit() and len(token) <= _MAX_INTEGER_DIGITS


def find_non_number(tokens: Sequence[str]) -> int:
    """Return the index of the first token that is not a number, which must exist."""
    return next(index for index, token in enumerate(tokens) if not is_number(token))


def parse_numbers(tokens: Sequence[str]) -> Floats:
    try:
        if "_" not in "".join(tokens):  # Python would parse 1_0 as 10
            return np.array(tokens, dtype=np.float64)
    except ValueError:
        pass
    invalid_token = tokens[find_non_number(tokens)]
    hint = " Use a decimal point, and separate numbers with spaces." * ("," in invalid_token)
    excerpt = "quoted text" if "\0" in invalid_token else format_excerpt(invalid_token)
    raise ModelError(f"Expected a number, not {excerpt}.{hint}")


def parse_integer(token: str, description: str) -> int:
    if not is_integer(token):
        raise ModelError(
            f"Expected {description} (a non-negative integer), not {format_excerpt(token)}."
        )
    return int(token)


def parse_position(text: str) -> tuple[float, float] | None:
    """Parse two numbers, optionally in parentheses. A malformed position is None, not an error."""
    tokens = re.findall(r"[^\s(),]+", text)
    if len(tokens) != 2 or not all(map(is_number, tokens)):
        return None
    return float(tokens[0]), float(tokens[1])


def split_tokens(text: str) -> list[str]:
    """Split at whitespace and drop trailing commas. An inner comma may be a decimal comma."""
    tokens = text.split()
    return [token.removesuffix(",") for token in tokens if token != ","] if "," in text else tokens


def format_intervals(bounds: Sequence[str]) -> list[str]:
    """Return state labels for the intervals between consecutive `bounds`."""
    return [f"{low} - {high}" for low, high in pairwise(bounds)]


def format_numbers(values: Floats, separator: str = " ") -> str:
    """Format `values` in C order, with the shortest representation that round-trips."""
    return separator.join(map(repr, values.ravel().tolist()))
