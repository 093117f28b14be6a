"""Times processes in interleaved rounds, so that changes in system load affect all commands equally."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

Command = Sequence[str | Path]
MLLINT = Path(sys.executable).with_name("mllint")


class Timing(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float  # peak resident memory of the largest process


def time_command(
    command: Command, directory: Path | str, environment: Mapping[str, str] = os.environ
) -> Timing:
    with TemporaryFile() as stderr_file:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=directory, env=environment, stdout=subprocess.DEVNULL, stderr=stderr_file
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall_seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        stderr_file.seek(0)
        stderr_text = stderr_file.read().decode(errors="replace")
    # Linters exit with 1 or 2 on findings, so only a signal or a traceback indicates a crash.
    if process.returncode < 0 or "Traceback (most recent call last)" in stderr_text:
        print(f"{command[0]} crashed, so its timing is unreliable:\n{stderr_text[-400:]}", file=sys.stderr)
    per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return Timing(wall_seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / per_megabyte)


def time_interleaved(commands: Mapping[str, Command], rounds: int) -> dict[str, Timing]:
    """Return the median timing of each of `commands` over `rounds` rounds, after one warm-up round."""
    runs: dict[str, list[Timing]] = {name: [] for name in commands}
    with TemporaryDirectory() as temporary_directory:
        environment = {**os.environ, "MLLINT_CACHE_DIR": temporary_directory}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        for _ in range(rounds + 1):
            for name, command in commands.items():
                runs[name].append(time_command(command, temporary_directory, environment))
    return {name: Timing(*map(median, zip(*timings[1:], strict=True))) for name, timings in runs.items()}


def print_table(timings: Mapping[str, Timing]) -> None:
    baseline = next(iter(timings.values()))
    print("| Command | Wall | CPU | Memory | Wall, against the first |\n|---|---|---|---|---|")
    for name, (wall_seconds, cpu_seconds, peak_megabytes) in timings.items():
        print(
            f"| {name} | {wall_seconds:.2f} s | {cpu_seconds:.2f} s | {peak_megabytes:.0f} MB "
            f"| {wall_seconds / baseline.wall_seconds:.2f} |"
        )
