"""Measures run time when the file count or the line count grows tenfold, using copies of SCRIPT."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from timing import MLLINT, Command, print_table, time_interleaved


def add_unique_comments(code: str, copy_index: int) -> str:
    """Append a `copy_index` comment to each line of `code`, because equal statements are parsed once."""
    return re.sub(r"(?m)(?<=[^\\\s])[ \t]*$", f"  # {copy_index}", code)


@click.command(help=__doc__)
@click.argument("script", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(script: Path) -> None:
    code = script.read_text("utf-8") + "\n"
    by_files: dict[str, Command] = {}
    by_lines: dict[str, Command] = {}
    with TemporaryDirectory() as temporary_directory:
        for copy_count in (10, 100):
            directory = Path(temporary_directory, str(copy_count))
            directory.mkdir()
            for copy_index in range(10 * copy_count):
                (directory / f"copy{copy_index}.py").write_text(
                    add_unique_comments(code, copy_index), "utf-8"
                )
            by_files[f"{10 * copy_count:,} files"] = [MLLINT, "--no-cache", directory]
            long_file = Path(temporary_directory, f"long{copy_count}.py")
            long_file.write_text(
                "".join(add_unique_comments(code, copy_index) for copy_index in range(copy_count)), "utf-8"
            )
            by_lines[f"{len(code.splitlines()) * copy_count:,} lines"] = [MLLINT, "--no-cache", long_file]
        for commands in (by_files, by_lines):
            print_table(time_interleaved(commands, rounds=3))


if __name__ == "__main__":
    main()
