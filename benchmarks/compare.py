"""Benchmarks mllint against other leakage linters, each installed in its own virtual environment."""

import subprocess
import sys
import venv
from pathlib import Path

import click
from timing import MLLINT, Command, print_table, time_interleaved

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
PEERS = {
    "leaklens-ml": ("leaklens", "--scan"),
    "ml-leakproof": ("ml-leakproof", "check"),
    "mlguard-lint": ("mlguard-lint",),
    "waldean": ("waldean", "check"),
    "timeleak": ("timeleak",),
}


def install_peer(distribution: str) -> Command:
    program, *arguments = PEERS[distribution]
    scripts = BENCHMARK_DIRECTORY / ".peers" / distribution / "bin"
    if not (scripts / program).exists():
        venv.create(scripts.parent, with_pip=True)
        subprocess.run([scripts / "pip", "install", "--quiet", distribution], check=True)
    return [scripts / program, *arguments]


@click.command(help=__doc__)
@click.argument("target", type=click.Path(exists=True, resolve_path=True))
@click.option("--rounds", default=5, type=click.IntRange(1), show_default=True)
@click.option("--peer", "peers", multiple=True, type=click.Choice(PEERS), default=list(PEERS))
def main(target: str, rounds: int, peers: tuple[str, ...]) -> None:
    commands: dict[str, Command] = {
        "mllint --no-cache": [MLLINT, "--no-cache", target],
        "mllint, cached": [MLLINT, target],
        "bare LibCST parse": [sys.executable, BENCHMARK_DIRECTORY / "bare_parse.py", target],
    }
    commands |= {peer: [*install_peer(peer), target] for peer in peers}
    print_table(time_interleaved(commands, rounds))


if __name__ == "__main__":
    main()
