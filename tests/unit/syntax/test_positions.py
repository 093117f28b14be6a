"""The trees and positions agree with those of LibCST's public, slower, interface."""

import dataclasses
import sys
import threading
from pathlib import Path

import libcst as cst
import pytest
from libcst.metadata import MetadataWrapper, PositionProvider

import mllint
from mllint.syntax.native_parser import parse_module
from mllint.syntax.node_types import NODE_TYPES, TOKEN_TEXTS, SyntaxNode
from mllint.syntax.positions import PositionResolver

EDGE_CASES = '''\
# header

@first

@second(1)
async def f(a, /, b: int = (1), *c) -> "é":
    """Doc
    string."""
    # comment
    if a: b; c
    elif b:
          x = [1,  # comment
    2]
    # comment
    else:
        y = a + \\
            b
    try: pass
    except (A, B) as error:
        raise
    else: pass
    finally:
        match a:
            # comment
            case [1, *rest] if rest: return {k: v for k, v in a}
            case _:
                with a as b, c: del d[1:2]
class A(B):
\tz = lambda: f"{z!r:>{w}}" "#("
while 1: pass
'''
NESTED_QUOTES = 'a = 1\na = f"{b["("]}"\nif c:\n    d(1)\n'
MAGIC_LIKE_CODE = """\
if f'{g["}:"]}{h[")"]}' :  # i:
    j(f"{k['(']}")
elif {l: [m]}[(
    n)]:
    o
i = i if i else e  # i if e
for f, in (o), r,: (f)(a)[(b):, ::(c)]
d = {i: n for i in n if i async for a in s}; x = f"{r!r:r} #{{{a=}{b:#x}" r'r';
def f[T: (a), *U, **V](a=(b), *, d, **e): (a)
from .. import (a as a, s,)
from . import *
from .i import i
type t[t] = t
class C[T](*a, k=1): assert (a), (b); global g; raise (a) from (b)
async def g():
    async with (a as b, (c)): yield
    with (a), b: await (c)
    pass
    x: (a) = [*(a), (yield from b), -(c) ** - d, not (a is not b not in c), (y := 1), ..., 1j, {**a}, {a}]
    pass ;  # (
    x //= lambda l, /, *m: (l)
    (a).b.c((d for d in e), *(f), g=(h))
    try: continue
    except* (E): break
    match (a), b:
        case (A(b, c=(-1 | None)) as d) | {"k": [_, *_], **e} | (f, g): return a,
        case _: return
"""
NEWEST = 'lazy import a\nlazy from b import c\nd = t"{e!r:{f}} g"\nh = {**i for i in j}\n'
OWN_CODE = {
    path.name: path.read_text("utf-8") for path in Path(mllint.__file__).parent.glob("interpreter/*.py")
}
LOCATED = (
    *(cst.BaseExpression, cst.BaseSmallStatement, cst.ImportAlias),
    *(cst.With, cst.Try, cst.TryStar, cst.ClassDef, cst.Match),
)
NEVER_LOCATED = cst.StarredElement, cst.LazyImport, cst.LazyImportFrom


def pair_nodes(actual, reference):
    assert type(actual).__name__ == type(reference).__name__
    yield actual, reference
    for field in actual.fields:
        own, other = getattr(actual, field), getattr(reference, field, None)
        if isinstance(other, str):
            assert own == other
            continue
        others = other if isinstance(other, tuple | list) else [other]
        nodes = [item for item in (own if isinstance(own, tuple) else [own]) if isinstance(item, SyntaxNode)]
        for pair in zip(nodes, [item for item in others if type(item).__name__ in NODE_TYPES], strict=True):
            yield from pair_nodes(*pair)


def check_positions(code: str) -> None:
    module, real = parse_module(code), cst.parse_module(code)
    expected = MetadataWrapper(real, unsafe_skip_copy=True).resolve(PositionProvider)
    positions, matched = PositionResolver(module, code), list(pair_nodes(module, real))
    assert {reference for _, reference in matched} == {
        item for item in expected if type(item).__name__ in NODE_TYPES
    }
    for actual, reference in matched:
        if isinstance(reference, LOCATED) and not isinstance(reference, NEVER_LOCATED):
            start, end = expected[reference].start, expected[reference].end
            assert positions.get_span(actual) == (start.line, start.column + 1, end.line, end.column + 1), (
                reference
            )


@pytest.mark.parametrize("shortcuts_off", ["", "1"])
@pytest.mark.parametrize(
    "code",
    [EDGE_CASES, NESTED_QUOTES, MAGIC_LIKE_CODE, NEWEST, *OWN_CODE.values()],
    ids=["awkward", "nested quotes", "lookalikes", "newest", *OWN_CODE],
)
def test_positions_match_libcst_position_provider(
    code: str, shortcuts_off: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("MLLINT_NO_SHORTCUTS", shortcuts_off)
    monkeypatch.setattr(
        "mllint.syntax.native_parser.is_dedicated_process", True
    )  # whatever threads pytest has
    check_positions(code)


def test_every_node_type_of_libcst_is_known() -> None:
    kinds = [kind for kind in vars(cst).values() if isinstance(kind, type) and issubclass(kind, cst.CSTNode)]
    concrete = {kind.__name__: kind for kind in kinds if not kind.__abstractmethods__}
    assert concrete.keys() == NODE_TYPES.keys() | TOKEN_TEXTS.keys()
    for name, kind in NODE_TYPES.items():
        real_fields = {field.name for field in dataclasses.fields(concrete[name])}
        assert set(filter(str.isidentifier, kind.shape)) <= real_fields <= set(kind.__struct_fields__), name


def test_libcst_proxy_is_never_visible_to_another_thread() -> None:
    seen, completed = set(), threading.Event()

    def poll_libcst_module() -> None:
        while not completed.is_set():
            seen.add(sys.modules.get("libcst"))

    polling_thread = threading.Thread(target=poll_libcst_module)
    polling_thread.start()
    try:
        for _ in range(5):
            parse_module(EDGE_CASES * 20)
    finally:
        completed.set()
        polling_thread.join()
    assert seen == {cst}
