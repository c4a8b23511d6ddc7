"""Runs a contender in a fresh process on a cold cache, and watches its memory. Needs Linux."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_TIMED = """
import time
{setup}
_start = time.perf_counter()
{code}
print("seconds", time.perf_counter() - _start)
"""


@dataclass(frozen=True)
class Measure:
    seconds: float
    #: The most anonymous memory that any one process held. Mapped files are not counted.
    private_mb: float
    output: str = ""


def measure_command(command: Sequence[str | os.PathLike[str]], warm: Path | None = None) -> Measure:
    """The whole process, from start to exit. `warm` is a cache folder to use in place of an empty one."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as output:
        quiet = {
            "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        environment = os.environ | quiet | {"HF_DATASETS_CACHE": str(warm or cache)}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is compiled once.
        os.sync()  # So that one contender doesn't pay for another's writes.
        start, peak = time.perf_counter(), 0.0
        process = subprocess.Popen(
            command, env=environment, stdout=output, stderr=output, cwd=Path(__file__).parent.parent
        )
        while True:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
                break
            peak = max(peak, largest_private_mb(process.pid))
        seconds = time.perf_counter() - start
        output.seek(0)
        text = output.read()
    if process.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{text[-3000:]}")
    return Measure(seconds, peak, text)


def measure(code: str, setup: str = "") -> Measure:
    """Python statements, timed after `setup` has done the imports."""
    whole = measure_command([sys.executable, "-c", _TIMED.format(setup=setup, code=code)])
    line = [line for line in whole.output.splitlines() if line.startswith("seconds ")][-1]
    return Measure(float(line.split()[1]), whole.private_mb, whole.output)


def median(measures: Sequence[Measure]) -> Measure:
    middle = sorted(measures, key=lambda each: each.seconds)[len(measures) // 2]
    return Measure(middle.seconds, max(each.private_mb for each in measures), middle.output)


def largest_private_mb(pid: int) -> float:
    sizes = [0]
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            memory = process.memory_info()
            sizes.append(memory.rss - memory.shared)
    return max(sizes) / 1e6
