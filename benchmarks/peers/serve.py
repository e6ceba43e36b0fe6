"""Run in a peer's environment: answer calls to one module's functions, timing each."""

import os
import pickle
import sys
import time
from importlib import import_module


def serve_calls(name: str) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that nothing a library prints gets among the answers
    module = import_module(name)
    while sys.stdin.buffer.peek(1):
        function, arguments = pickle.load(sys.stdin.buffer)
        start_time = time.perf_counter()
        result = getattr(module, function)(*arguments)
        seconds = time.perf_counter() - start_time
        pickle.dump((seconds, _convert_to_lists(result)), replies)
        replies.flush()


def _convert_to_lists(value: object) -> object:
    """Arrays as lists, since the two sides may have different versions of numpy."""
    if isinstance(value, list):
        return [_convert_to_lists(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


if __name__ == "__main__":
    serve_calls(sys.argv[1])
