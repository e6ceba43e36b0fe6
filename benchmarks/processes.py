"""Subprocesses: a peer library in its own environment, and new interpreters in ours."""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from harness.paths import ROOT


class Peer:
    """Calls the functions of `peers/NAME_peer.py`, in the environment `.peers/NAME`.

    The peer waits between calls, so its runs and ours can take turns on the same cores.
    """

    def __init__(self, name: str) -> None:
        python = ROOT / ".peers" / name / "bin" / "python"
        if not python.exists():
            raise SystemExit(f"There is no environment for {name}. `make bench` creates it.")
        command = [python, ROOT / "benchmarks" / "peers" / "serve.py", f"{name}_peer"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def time_call(self, function: str, *arguments: Any) -> tuple[float, Any]:
        """The call's duration in the peer's process, in seconds, and its result."""
        assert self._process.stdin
        assert self._process.stdout
        pickle.dump((function, arguments), self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.communicate()


def run_in_subprocess(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """A function's result in a new process, and that process's peak resident bytes."""
    return evaluate_in_subprocess(
        f"from {function.__module__} import {function.__name__} as function\n"
        "from benchmarks.processes import get_peak_bytes\n"
        f"result = function(*{arguments!r}), get_peak_bytes()"
    )


def evaluate_in_subprocess(code: str, **environment: str) -> Any:
    """The `result` that some code leaves in a new process."""
    command = [sys.executable, "-c", f"{code}\nimport json\nprint(json.dumps(result))"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | environment))


def get_peak_bytes() -> int:
    import resource

    # On Linux, `getrusage` also counts what the parent held when it started this process.
    if (status := Path("/proc/self/status")).exists():
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
