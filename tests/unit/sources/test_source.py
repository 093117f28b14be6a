"""Valid files produce their findings, and invalid files produce a source error."""

import json
import os
import random
from pathlib import Path

import pytest

import mllint
from mllint.project.program import Program
from mllint.sources.source import (
    create_source_from_bytes,
    create_source_from_cells,
    create_source_from_text,
    read_source,
)
from tests.support.sample_projects import (
    CLEAN,
    LEAKY,
    PROGRAM_FOOTER,
    PROGRAM_HEADER,
    SCALE,
    create_notebook_json,
    format_findings,
    write_files,
)

VALID_SCRIPTS = {
    "bom": b"\xef\xbb\xbf" + LEAKY.encode(),
    "crlf": LEAKY.replace("\n", "\r\n").encode(),
    "cr": LEAKY.replace("\n", "\r").encode(),
    "cookie": LEAKY.replace("import pandas as pd", "# coding: latin-1", 1).encode() + b"# \xe9\n",
    "cookie and cr": (LEAKY.replace("import pandas as pd", "# coding: latin-1") + "# \xe9\n")
    .replace("\n", "\r")
    .encode("latin-1"),
    "no final newline": LEAKY.rstrip().encode(),
    "line separator in a comment": LEAKY.replace("as pd", "as pd  # a\u2028b").encode(),
    "newer syntax": (LEAKY + 'type A = int\ndef f[T](x: T): return f"{x["("]}"\n').encode(),
    "tabs inside spaces": (LEAKY + "if X:\n    if y:\n\t    pass\n").encode(),
    "lone backslash": (LEAKY + "\\\nz = 1\n").encode(),
    "colab export": (LEAKY + "!pip install x\n%matplotlib inline\nfiles = !ls\n").encode(),
    "databricks": (LEAKY + "# COMMAND ----------\n# MAGIC %sql\n# MAGIC select 1\n").encode(),
}


@pytest.mark.parametrize("content", VALID_SCRIPTS.values(), ids=VALID_SCRIPTS)
def test_valid_script(content: bytes) -> None:
    assert format_findings(mllint.lint_source(content, "a.py")) == ["a.py:6:5 ML101"]
    source = create_source_from_bytes(content, "a.py")
    assert source.text.encode(source.encoding) == content


@pytest.mark.parametrize(
    ("line", "column"),
    [
        ("\f" + SCALE, 6),
        ("数据 = '数据'; " + SCALE, 16),
        ("%time " + SCALE, 11),
        ("X = %time " + SCALE[4:], 11),
    ],
)
def test_columns_are_those_of_the_original(line: str, column: int) -> None:
    assert format_findings(mllint.lint_source(PROGRAM_HEADER + line + PROGRAM_FOOTER, "数据.py")) == [
        f"数据.py:6:{column} ML101"
    ]


@pytest.mark.parametrize(
    ("cell", "position"),
    [
        ("%%time\n" + SCALE, "2:5"),
        ("#@title Scale\n%%capture out\n" + SCALE, "3:5"),
        ("  z = 1\n  " + SCALE, "2:7"),
        ("%timeit -n 1 -r1 " + SCALE, "1:22"),
        ("%time for i in [1]: " + SCALE, "1:25"),
        ("%time X = StandardScaler(\n).fit_transform(X)", "2:3"),
        ("pip install x==1\ncd ..\nX?\n??X\n" + SCALE, "5:5"),
        ("!echo it's \\\n  (long\n" + SCALE, "3:5"),
        ("if X:\n    !ls\n    %time !ls\n    a, b = %sx ls\n" + SCALE, "5:5"),
        ("z = (1\n% 2\n!= 3)\n" + SCALE, "4:5"),
        ("z = '\ud800'\n" + SCALE, "2:5"),
        ("await z\n" + SCALE, "2:5"),
    ],
)
def test_magics(cell: str, position: str) -> None:
    assert format_findings(
        mllint.lint_source(create_notebook_json(PROGRAM_HEADER, "", cell, PROGRAM_FOOTER), "n.ipynb")
    ) == [f"n.ipynb:3:{position} ML101"]


@pytest.mark.parametrize(
    "code",
    ["run = 1", "time - start", "cat in pets", "ls (1)", 'text = """\n!x\n%y\nwhy?\n"""', "a = b \\\n% c"],
)
def test_python_that_resembles_a_magic_is_kept(code: str) -> None:
    assert create_source_from_cells([code], "n.ipynb").cells[0].code == code


@pytest.mark.parametrize("magic", ["%%bash", "%%writefile a.py", "%sql"])
def test_non_python_cells_are_skipped(magic: str) -> None:
    assert (
        format_findings(
            mllint.lint_cells([PROGRAM_HEADER, f"{magic}\nnot python $\n{SCALE}", PROGRAM_FOOTER])
        )
        == []
    )


def test_non_python_notebook_is_skipped() -> None:
    text = create_notebook_json("x <- c(1, 2) %>% f", kernelspec={"language": "R"})
    assert format_findings(mllint.lint_source(text, "n.ipynb")) == []


def test_format_3_and_source_as_a_string() -> None:
    old = {"worksheets": [{"cells": [{"cell_type": "code", "input": LEAKY, "language": "python"}]}]}
    new = {"cells": [{"cell_type": "code", "source": LEAKY}]}
    for document in (old, new):
        assert format_findings(mllint.lint_source(json.dumps(document), "n.ipynb")) == ["n.ipynb:1:6:5 ML101"]


def test_invalid_bytes_outside_notebook_code_are_ignored() -> None:
    content = create_notebook_json(LEAKY).encode()
    in_output = content.replace(b'"outputs": []', b'"outputs": [{"text": "\xe9"}]')
    assert format_findings(mllint.lint_source(in_output, "n.ipynb")) == ["n.ipynb:1:6:5 ML101"]
    [finding] = mllint.lint_source(content.replace(b"x.csv", b"\xe9.csv"), "n.ipynb").findings
    assert "0xe9 is not valid" in finding.message


def test_syntax_error_skips_only_that_cell() -> None:
    result = mllint.lint_cells([PROGRAM_HEADER, "z = 1\nz = (", SCALE, PROGRAM_FOOTER], "n.ipynb")
    assert format_findings(result) == ["n.ipynb:2:2:5 ML001", "n.ipynb:3:1:5 ML101"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_physical_lines(newline: str) -> None:
    text = create_notebook_json(SCALE, PROGRAM_HEADER, SCALE).replace("\n", newline)
    source = create_source_from_text(text, "n.ipynb")
    lines = text.split(newline)
    assert "StandardScaler" in lines[source.physical_line(2, 4) - 1]
    assert [source.physical_line(1, 1), source.physical_line(3, 1)] == [
        number for number, line in enumerate(lines, 1) if "fit_transform" in line
    ]


@pytest.mark.parametrize(
    ("name", "content", "position", "cause"),
    [
        ("a.py", 'x = 1\nprint "a"\n', "2:1", "Python 2"),
        ("a.py", "x = 1\ny = 'a\n", "2:5", "unterminated string"),
        ("a.py", "x = 1\n<<<<<<< HEAD\nx = 2\n=======\n>>>>>>> b\n", "2:1", "merge conflict"),
        ("a.py", "version https://git-lfs.github.com/spec/v1\n", "1:1", "Git LFS"),
        ("a.py", b"x = 1\n\x00\x01", "2:1", "binary"),
        ("a.py", b"x = 1\ny = 2\nz = 3  # \xe9\n", "3:10", "0xe9"),
        ("a.py", b"# coding: nonsense\n", "1:1", "nonsense"),
        ("a.py", CLEAN.encode("utf-16"), "1:1", "UTF-8"),
        ("a.py", CLEAN + "(x): int\n", "8:1", "valid Python"),
        ("a.py", CLEAN + "class A(k=1, *b): pass\n", "8:1", "valid Python"),
        ("n.ipynb", '{\n "cells": [', "2:12", "not valid JSON"),
        ("n.ipynb", "", "1:1", "not valid JSON"),
        ("n.ipynb", '{\n<<<<<<< HEAD\n "cells": []}', "2:1", "merge conflict"),
        ("n.ipynb", "version https://git-lfs.github.com/spec/v1\n", "1:1", "Git LFS"),
        ("n.ipynb", '{"cells": [{"cell_type": "Code", "execution_count": 1}]}', "1:1", "'Code'"),
        ("n.ipynb", "[]", "1:1", "no list of cells"),
        ("n.ipynb", '{"cells": [{"cell_type": "code", "source": [1]}]}', "1:1", "not text"),
        pytest.param("n.ipynb", "[" * 1_000_000, "1:1", "not a notebook", id="deep JSON"),
    ],
)
def test_invalid_file(name: str, content: str | bytes, position: str, cause: str) -> None:
    result = mllint.lint_source(content, name)
    assert format_findings(result) == [f"{name}:{position} ML001"]
    assert cause in result.findings[0].message


def test_links_and_pipes(tmp_path: Path) -> None:
    write_files(tmp_path, {"good.py": LEAKY})
    (tmp_path / "dangling.py").symlink_to("nowhere")
    (tmp_path / "itself.py").symlink_to("itself.py")
    (tmp_path / "loop").symlink_to(".")
    for name in ("pipe.py", ".gitignore", "pyproject.toml"):
        os.mkfifo(tmp_path / name)
    assert format_findings(mllint.lint_paths([tmp_path])) == [
        "dangling.py:1:1 ML001",
        "good.py:6:5 ML101",
        "itself.py:1:1 ML001",
        "pipe.py:1:1 ML001",
    ]


def test_unreadable_file(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    def raise_permission_error(*_: object) -> None:  # permission bits would not stop root
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("mllint.sources.files.open", raise_permission_error, raising=False)
    [source_error] = read_source(str(write_files(tmp_path, {"a.py": ""}) / "a.py")).errors
    assert source_error.message == "cannot read the file: Permission denied"


def test_directory_traversal(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    skipped = ["env/a.py", "x/site-packages/a.py", ".ipynb_checkpoints/a.py", "build/a.py", "src/gen_a.py"]
    write_files(
        tmp_path, dict.fromkeys([*skipped, "src/a.py", "src/gen_kept.py", "env/pyvenv.cfg", ".git/HEAD"], "")
    )
    write_files(tmp_path, {".gitignore": "build/\n!\ngen_*\n", "src/.gitignore": "!gen_kept.py\n"})
    monkeypatch.chdir(tmp_path)
    assert mllint.lint_paths(".").files == mllint.lint_paths("src").files == ("src/a.py", "src/gen_kept.py")
    assert mllint.lint_paths(skipped).files == tuple(sorted(skipped))
    assert mllint.lint_paths("build").files == ("build/a.py",)


def test_missing_path() -> None:
    with pytest.raises(mllint.UsageError, match="no such file or directory: nowhere"):
        mllint.lint_paths(["nowhere"])


FRAGMENTS = [
    *(
        "%time ",
        "%%time\n",
        "%run a.py",
        "%run ",
        "!",
        "%",
        "?",
        "x = ",
        "pip install a",
        "for i in x:",
        "f(",
    ),
    *("\n", "\n", "\n", "\r", "\f", "\t", "  ", "\\", "\\\n", "'", '"""', "(", ")", "#", "x", "é", ";", "\0"),
]


def test_random_cells_keep_their_lines_and_never_raise() -> None:
    generator = random.Random(0)
    for _ in range(3000):
        text = "".join(generator.choices(FRAGMENTS, k=generator.randint(1, 9)))
        source = create_source_from_cells([text], "n.ipynb")
        lines = source.cells[0].lines
        assert source.cells[0].code.count("\n") == len(lines) - 1, text
        for block in Program(source).blocks:
            for statement in block.statements:
                assert 1 <= block.locate_node(statement)[0] <= len(lines), text


def test_mutated_notebooks_never_raise() -> None:
    generator = random.Random(0)
    values = ["null", "1", "[]", "{}", '"x"', "[[]]", "true"]
    lines = create_notebook_json(PROGRAM_HEADER, SCALE, kernelspec={"language": "python"}).split("\n")
    for _ in range(500):
        mutated = list(lines)
        index = generator.randrange(len(lines))
        key, colon, _ = lines[index].partition(":")
        mutated[index] = key + colon + generator.choice(values) + "," * lines[index].endswith(",")
        source = create_source_from_text("\n".join(mutated), "n.ipynb")
        assert source.errors or all(source.physical_line(cell.number, 1) > 1 for cell in source.cells)


def test_magic_detection_is_independent_of_code_length(monkeypatch: pytest.MonkeyPatch) -> None:
    generator = random.Random(1)
    texts = ["".join(generator.choices(FRAGMENTS, k=generator.randint(1, 12))) for _ in range(5000)]
    short_result = [create_source_from_cells([text], "n.ipynb").cells[0] for text in texts]
    monkeypatch.setattr("mllint.sources.magics._BULK_SKIP_MIN_CHARACTERS", 0)
    assert [create_source_from_cells([text], "n.ipynb").cells[0] for text in texts] == short_result


@pytest.mark.parametrize("output", ["NaN", '"\\ud800"', "1" * 5000], ids=["NaN", "surrogate", "long integer"])
def test_malformed_outputs_do_not_affect_analysis(output: str) -> None:
    plain = create_notebook_json(LEAKY)
    result = mllint.lint_source(plain.replace('"outputs": []', f'"outputs": [{output}]').encode(), "a.ipynb")
    assert format_findings(result) == ["a.ipynb:1:6:5 ML101"]
    assert "fit_transform" in plain.split("\n")[result.source("a.ipynb").physical_line(1, 6) - 1]
