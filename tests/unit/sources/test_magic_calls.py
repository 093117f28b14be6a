"""Code in the calls that nbconvert exports in place of magics."""

import random

import pytest
from IPython.core.inputtransformer2 import TransformerManager

import mllint
from mllint.project.program import Program
from mllint.sources.source import create_source_from_text
from tests.support.commands import run_mllint as run_mllint
from tests.support.sample_projects import PROGRAM_FOOTER, PROGRAM_HEADER, SCALE, format_findings, write_files

FIT = "StandardScaler().fit_transform(X)"
CELL_CALL = "get_ipython().run_cell_magic"
LINE_CALL = "get_ipython().run_line_magic"


def get_reported_code(script):
    """Return the rule and the text at the location of each finding in `script`."""
    result = mllint.lint_source(script, "a.py")
    lines = script.splitlines()
    return [
        (
            rule,
            lines[create_diagnosis.line - 1][create_diagnosis.column - 1 : create_diagnosis.end_column - 1],
        )
        for create_diagnosis, rule, *_ in result.findings
    ]


@pytest.mark.parametrize(
    "cell",
    [
        f"%%time\n{SCALE}",
        f"%%capture output\n# it's \"quoted\"\n\nz = 'é\\n\t数据'\n{SCALE}",
        f"%%time\nfor i in range(2):\n    if i:\n\t    pass\n{SCALE}",
        f"%%time\n!ls\n%matplotlib inline\n%time {SCALE}",
        f"%%time\n  z = 1\n  {SCALE}",
        f"%%timeit -n 1\ndef scale(X):\n    return {FIT}\nX = scale(X)",
        f"%time {SCALE}",
        f"%timeit -n 1 -r1 {SCALE}",
        f"X = %time {FIT}",
        f"if len(X):\n    %time {SCALE}",
        f"%time for i in [1]: {SCALE}",
    ],
)
def test_cell_exported_by_ipython(cell):
    exported = TransformerManager().transform_cell(cell)
    assert "get_ipython" in exported
    assert get_reported_code(PROGRAM_HEADER + exported + PROGRAM_FOOTER) == [("ML101", FIT)]


@pytest.mark.parametrize(
    "code",
    [
        f"get_ipython().magic(u'time X = {FIT}')",
        f"get_ipython().magic('%time X = {FIT}')",
        f"shell = get_ipython()\nshell.run_line_magic('time', r'X = {FIT}')",
        f'{CELL_CALL}(\n    "time",\n    "",\n    "z = 1\\n"  # comment\n    "X = {FIT}\\n",\n)',
        f'{CELL_CALL}("time", "", """\nz = \\\n1\nX = {FIT}\n""")',
        f"{CELL_CALL}(cell='z = \"\\x41\\N{{BULLET}}\\d\"\\r\\nX = {FIT}', magic_name='time', line='')",
        f"é = 1; {CELL_CALL}('time', '', 'if é:\\n  X = {FIT}'); z = 2",
        f"if len(X): z = 1; {CELL_CALL}('time', '', 'for i in [1]:\\n  X = {FIT}')",
        f"X = pd.DataFrame({LINE_CALL}('time', '{FIT}'))",
        f"result = {CELL_CALL}('time', '', 'z = 1\\nX = {FIT}')",
        f"{CELL_CALL}('capture', '', \"{LINE_CALL}('time', 'X = {FIT}')\")",
        f"%time {LINE_CALL}('time', 'X = {FIT}')",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_other_spellings(code, newline):
    assert get_reported_code(f"{PROGRAM_HEADER}{code}\n{PROGRAM_FOOTER}".replace("\n", newline)) == [
        ("ML101", FIT)
    ]


@pytest.mark.parametrize(
    "code",
    [
        f"{CELL_CALL}('writefile', 'b.py', 'X = {FIT}')",
        f"{CELL_CALL}('bash', '', 'time X = {FIT}')",
        f"{CELL_CALL}('time', '', code)",
        f"{LINE_CALL}('time', '')",
        f"# {LINE_CALL}('time', 'X = {FIT}')",
        f'''z = """\n{LINE_CALL}('time', 'X = {FIT}')\n"""''',
        f"wand.magic('time X = {FIT}')",
    ],
)
def test_text_that_does_not_run_is_not_analysed(code):
    assert get_reported_code(f"{PROGRAM_HEADER}{code}\n{PROGRAM_FOOTER}") == []


def test_positions_after_an_inlined_call():
    timed = f"{CELL_CALL}('time', '', 'a = 1\\n\\nb = 2\\n')\n\n"
    assert format_findings(mllint.lint_source(PROGRAM_HEADER + timed + SCALE + PROGRAM_FOOTER, "a.py")) == [
        "a.py:8:5 ML101"
    ]
    assert format_findings(mllint.lint_cells([PROGRAM_HEADER, timed + SCALE, PROGRAM_FOOTER], "n.ipynb")) == [
        "n.ipynb:2:3:5 ML101"
    ]


def test_syntax_error_in_the_string_is_reported_at_its_position():
    assert get_reported_code(f"{PROGRAM_HEADER}{CELL_CALL}('time', '', 'a = 1\\nb = [2\\n')\n") == [
        ("ML001", "[")
    ]


def test_run_magic_follows_the_script(tmp_path):
    write_files(
        tmp_path,
        {
            "prepare.py": PROGRAM_HEADER + SCALE,
            "train.py": f"{LINE_CALL}('run', 'prepare.py')\n{PROGRAM_FOOTER}",
        },
    )
    assert format_findings(mllint.lint_paths(tmp_path / "train.py")) == ["prepare.py:6:5 ML101"]


@pytest.mark.parametrize(
    ("body", "trailing_comment", "finding_count"),
    [
        (f"z = 1\nX = {FIT}\n", "  # noqa: ML101", 0),
        (f"z = 1\nX = {FIT}\n", "  # noqa: ML102", 1),
        (f"z = 1  # noqa: E501\nX = {FIT}  # noqa: fit-before-split\n", "", 0),
        (f"z = 1  # noqa\nX = {FIT}\nz = 2  # noqa: ML101\n", "", 1),
        (f"# mllint: noqa: ML101\nX = {FIT}\n", "", 0),
    ],
)
def test_noqa_applies_to_its_own_line_of_the_string(tmp_path, body, trailing_comment, finding_count):
    write_files(
        tmp_path,
        {"a.py": f"{PROGRAM_HEADER}{CELL_CALL}('time', '', {body!r}){trailing_comment}\n{PROGRAM_FOOTER}"},
    )
    for _ in ("uncached", "cached"):
        result = mllint.lint_paths(tmp_path)
        assert (len(result.findings), result.suppressed) == (finding_count, 1 - finding_count)


def test_noqa_after_an_inlined_expression():
    script = f"{PROGRAM_HEADER}X = {LINE_CALL}('time', '{FIT}')  # noqa: ML101\n{PROGRAM_FOOTER}"
    assert mllint.lint_source(script).suppressed == 1


def test_generated_cells_map_every_statement_into_the_text():
    generator = random.Random(0)
    tokens = [
        "%time ",
        "!",
        "x = ",
        "for i in x:",
        "f(",
        ")",
        "\n",
        "\n",
        "\r",
        "\f",
        "\t",
        " ",
        "\\",
        "'",
        "#",
    ]
    tokens += ["x", "x\n", "é", ";", "\0", "\ud800", f"{LINE_CALL}('time', 'x')"]
    statement_count = 0
    for _ in range(1500):
        body = "".join(generator.choices(tokens, k=generator.randint(1, 6)))
        prefix = generator.choice(["", "y = ", "if y: ", "if y:\n\t", "y; "])
        source = create_source_from_text(f"{prefix}{CELL_CALL}('time', '', {body!r})\nz = 1\n", "a.py")
        program, lines = Program(source), source.cells[0].lines
        assert all(source_error.line <= len(lines) for source_error in program.errors), body
        spans = [block.locate_node(statement) for block in program.blocks for statement in block.statements]
        assert program.errors or spans[-1] == (len(lines) - 1, 1, len(lines) - 1, 6), (
            body,
            source.cells[0].code,
        )
        statement_count += len(spans)
    assert statement_count > 1000


def test_fix_leaves_a_file_with_an_inlined_call_unchanged(tmp_path):
    script = f"{PROGRAM_HEADER}{CELL_CALL}('time', '', 'z = 1\\nX = {FIT}')\n{PROGRAM_FOOTER}"
    process = run_mllint(write_files(tmp_path, {"a.py": script}), "--fix")
    assert (process.returncode, (tmp_path / "a.py").read_text()) == (1, script)
    assert run_mllint(tmp_path, "--format", "html").returncode == 1
