"""The protocol for progress reports and cancellation."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

# Work that ends sooner than this shows no progress bar.
PROGRESS_BAR_DELAY_SECONDS = 1.0


class ProgressReport(NamedTuple):
    fraction: float = 0.0
    """The fraction of the work that is done, from 0 to 1; 0 while that is unknown."""
    detail: str = ""
    """What to display in place of the fraction, such as an iteration and its residual."""


type Progress = Callable[[ProgressReport], object]
"""Called many times a second. It cancels the work by raising an exception."""


@contextmanager
def show_progress_bar(title: str) -> Iterator[Progress]:
    """Yield a callback whose bar appears after `PROGRESS_BAR_DELAY_SECONDS`."""
    start_time, bar = time.monotonic(), None

    def update_bar(report: ProgressReport) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - start_time >= PROGRESS_BAR_DELAY_SECONDS:
            from tqdm.auto import tqdm

            bar_format = "{l_bar}{bar}| {remaining} left"
            bar = tqdm(
                desc=title, total=1, initial=report.fraction, leave=False, bar_format=bar_format
            )
        if bar is not None:
            bar.update(report.fraction - bar.n)

    try:
        yield update_bar
    finally:
        if bar is not None:
            bar.close()
