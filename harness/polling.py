"""Wait for a condition that has no event to wait on."""

import time

_POLL_INTERVAL_SECONDS = 0.05


def wait_until(predicate, timeout=60):
    """Return the first true result of `predicate()`, or raise after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{predicate} was still false after {timeout} s.")
        time.sleep(_POLL_INTERVAL_SECONDS)
    return result
