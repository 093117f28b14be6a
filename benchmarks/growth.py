"""Measures CPU time and memory when a generated input grows tenfold, for each of NAMES or for all."""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
from growth_inputs import GENERATORS
from timing import MLLINT, Command, time_interleaved


def write_project(directory: Path, files: dict[str, str]) -> None:
    for path, text in {**files, "pyproject.toml": ""}.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text, "utf-8")


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(GENERATORS)), metavar="[NAMES]...")
@click.option("--scale", type=click.IntRange(1), default=1, help="Multiply both input sizes by this factor.")
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
def main(names: tuple[str, ...], scale: int, rounds: int) -> None:
    print("| Input | Sizes | CPU | Ratio | Memory | Ratio |\n|---|---|---|---|---|---|")
    for name in names or GENERATORS:
        generate_files, base_size = GENERATORS[name]
        commands: dict[str, Command] = {}
        with TemporaryDirectory() as temporary_directory:
            for size in (scale * base_size, 10 * scale * base_size):
                directory = Path(temporary_directory, str(size))
                write_project(directory, generate_files(size))
                commands[f"{size:,}"] = [MLLINT, "--no-cache", "-j1", directory]
            small, large = time_interleaved(commands, rounds).values()
        print(
            f"| {name} | {' to '.join(commands)} "
            f"| {small.cpu_seconds:.2f} to {large.cpu_seconds:.2f} s "
            f"| {large.cpu_seconds / small.cpu_seconds:.1f} "
            f"| {small.peak_megabytes:.0f} to {large.peak_megabytes:.0f} MB "
            f"| {large.peak_megabytes / small.peak_megabytes:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
