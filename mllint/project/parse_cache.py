"""A size-limited, per-process cache of parsed programs."""

lazy import random

lazy from mllint.project.program import Program

_MAX_CACHED_CHARACTERS = 9_000_000  # of code; its trees take about 20 times as many bytes


class ParseCache:
    """A cache keyed by path and digest.

    Eviction is random. Each file of a package imports its modules in the same order, so LRU eviction would
    miss on every module once they exceed the limit.
    """

    def __init__(self) -> None:
        self._programs: dict[tuple[str, str | None], Program] = {}
        self._character_count = 0

    def get_program(self, path: str, digest: str | None) -> Program | None:
        return self._programs.get((path, digest))

    def store_program(self, program: Program, digest: str) -> None:
        key = program.path, digest
        if key in self._programs:
            return
        self._programs[key] = program
        self._character_count += _count_characters(program)
        while self._character_count > _MAX_CACHED_CHARACTERS:
            evicted_key = random.Random(self._character_count).choice(list(self._programs))
            self._character_count -= _count_characters(self._programs.pop(evicted_key))

    def store_if_below_threshold(self, program: Program, digest: str) -> None:
        """Store `program` only if the cache is under a quarter full, since it is unlikely to be reused."""
        if self._character_count < _MAX_CACHED_CHARACTERS // 4:
            self.store_program(program, digest)


def _count_characters(program: Program) -> int:
    return sum(len(cell.code) for cell in program.cells)
