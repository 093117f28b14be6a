"""The report's view model: the diagram, the model summaries and the limitations."""

from itertools import combinations

import pytest

from mllint.api import lint_cells, lint_paths, lint_source
from mllint.output.html.diagram_layout import Diagram
from mllint.output.html.sections import FileSection, build_sections
from mllint.output.html.view_model import DiagramNode, DiagramStage, LocatedText, StepEntry
from tests.support.commands import CLEAN, IMPORTS, LEAKY, LOAD, ROOT, SCORE, SPLIT
from tests.support.html_report import TWENTY_MODELS

START = IMPORTS + LOAD + SPLIT
FIT_AND_SCORE = """\
def evaluate(model, a, b, c, d):
    return model.fit(a, c).score(b, d)
"""


def build_section(code: str) -> FileSection:
    result = lint_source(code)
    (section,) = build_sections(result, result.findings)
    return section


def get_titles(section: FileSection, stage: DiagramStage) -> list[str]:
    nodes = (frame.node for frame in section.diagram.node_layouts if frame.node.stage is stage)
    return [entry.title.replace("`", "") for box in nodes for entry in box.entries]


def get_marked_entries(section: FileSection) -> list[tuple[DiagramStage, str]]:
    return [
        (frame.node.stage, finding.rule)
        for frame in section.diagram.node_layouts
        for entry in frame.node.entries
        for finding in entry.findings
    ]


def get_leak_edges(section: FileSection) -> list[bool]:
    """Return, for each leak edge, whether it carries held-out rows."""
    return [edge.is_held_out for edge in section.diagram.edges if edge.is_leak]


def texts(items: tuple[LocatedText, ...]) -> list[str]:
    return [item.text for item in items]


def test_clean_program_has_no_leak_edge() -> None:
    section = build_section(CLEAN)
    assert [get_titles(section, stage) for stage in DiagramStage] == [
        ["data.csv"],
        [],
        ["train_test_split"],
        ["held-out rows", "training rows"],
        ["model"],
        ["accuracy"],
    ]
    assert not get_marked_entries(section)
    assert not get_leak_edges(section)


def test_leak_edge_connects_leaking_step_to_split() -> None:
    picture = build_section(LEAKY).diagram
    (edge,) = (edge for edge in picture.edges if edge.is_leak)
    assert edge.path.startswith(f"M{picture.columns[DiagramStage.PREPROCESSING] + picture.box_width} ")
    assert edge.path.endswith(f"H{picture.columns[DiagramStage.SPLIT] - 1}")


def test_model_summary_content() -> None:
    (summary,) = build_section(
        LEAKY.replace("(X, y)", "(X, y, stratify=y, test_size=0.2)")
    ).overview.summaries
    assert summary.trained_on.text == "`X_train`: the training rows, from `data.csv`"
    assert texts(summary.splits) == [
        "`train_test_split`: hold-out, random, stratified, no seed, 20% held out"
    ]
    assert texts(summary.steps) == ["`StandardScaler` learns from all rows, held-out rows included"]
    assert texts(summary.scored_on) == ["the held-out rows `X_test`"]
    assert summary.metrics == ("accuracy",)
    assert [(test.evaluation_count, test.is_in_loop) for test in summary.test_sets] == [(1, False)]
    assert [finding.rule for finding in summary.findings] == ["ML101"]


def test_helper_is_marked_only_in_leaking_call() -> None:
    scale = "def scale(rows):\n    return StandardScaler().fit_transform(rows)\n"
    section = build_section(START + scale + "X_train, X_test = scale(X_train), scale(X_test)\n" + SCORE)
    (summary,) = section.overview.summaries
    assert [(step.text, len(step.findings)) for step in summary.steps] == [
        ("`StandardScaler` learns from the training rows", 0),
        ("`StandardScaler` learns from the held-out rows `X_test`", 1),
    ]
    assert get_leak_edges(section) == [True]


def test_evaluation_helper_is_marked_only_for_reused_test_set() -> None:
    call = "evaluate(LogisticRegression(), X_train, X_test, y_train, y_test)\n"
    other_data = LOAD.replace("data.csv", "other.csv") + SPLIT
    sheets = build_section(START + FIT_AND_SCORE + call * 2 + other_data + call).overview.summaries
    assert [(summary.test_sets[0].evaluation_count, len(summary.findings)) for summary in sheets] == [
        (2, 1),
        (2, 1),
        (1, 0),
    ]
    assert [summary.caller.line for summary in sheets if summary.caller] == [10, 11, 15]


@pytest.mark.parametrize(
    ("code", "looks", "is_in_loop"),
    [
        (SCORE + "print(model.score(X_test, y_test))\n", 1, False),
        (SCORE * 3, 3, False),
        ("if flag:\n {0}\nelse:\n {0}\n".format(SCORE.replace("\n", ";")), 1, False),
        ("for C in grid:\n " + SCORE.replace("\n", ";"), 1, True),
    ],
    ids=["two metrics", "three models", "exclusive branches", "a loop"],
)
def test_evaluations_are_counted(code: str, looks: int, is_in_loop: bool) -> None:
    (test,) = build_section(START + code).overview.summaries[0].test_sets
    assert (test.evaluation_count, test.is_in_loop) == (looks, is_in_loop)


def test_fit_on_all_rows_has_held_out_input() -> None:
    section = build_section(START + SCORE.replace("X_train, y_train", "X, y"))
    assert get_marked_entries(section) == [(DiagramStage.FIT, "ML303")]
    assert True in get_leak_edges(section)
    assert "all rows, held-out rows included" in section.overview.summaries[0].trained_on.text


def test_search_is_one_model_with_folds() -> None:
    search = "search = GridSearchCV(LogisticRegression(), {'C': [1, 2]}).fit(X_train, y_train)\n"
    (summary,) = build_section(START + search + "search.score(X_test, y_test)\n").overview.summaries
    assert texts(summary.splits)[1].startswith("`StratifiedKFold`: cross-validation")
    assert texts(summary.scored_on) == ["the held-out rows `X_test`", "the search's own folds"]


def test_equivalent_folds_share_one_node() -> None:
    section = build_section(IMPORTS + LOAD + "cross_val_score(LogisticRegression(), X, y)\n" * 3)
    assert get_titles(section, DiagramStage.SPLIT) == ["StratifiedKFold"]
    assert len(get_titles(section, DiagramStage.FIT)) == 3


def test_one_experiment_on_several_files_is_drawn_once() -> None:
    body = (LOAD.replace('"data.csv"', "name") + SPLIT + SCORE).replace("\n", "\n    ")
    section = build_section(f"{IMPORTS}for name in ['a.csv', 'b.csv']:\n    {body}")
    assert get_titles(section, DiagramStage.SOURCE) == ["one run for each", "a.csv", "b.csv"]
    assert len(section.overview.summaries) == 2


def test_loop_iterations_share_one_summary() -> None:
    (summary,) = build_section(START + "for C in (1, 2, 3):\n " + SCORE.replace("\n", ";")).overview.summaries
    assert summary.is_repeated
    assert summary.test_sets[0].evaluation_count == 3


def test_predicting_on_new_rows_is_no_split() -> None:
    section = build_section(CLEAN + "model.predict([[1, 2]])\n")
    assert len(section.overview.summaries[0].splits) == 1


def test_fix_previews_are_limited_per_file(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("mllint.output.html.sections.MAX_FIXES_PER_FILE", 1)
    stories = build_section(LEAKY + LEAKY.replace("data.csv", "other.csv")).details
    assert [detail.fix is not None for detail in stories] == [True, False]


def test_truncated_node_keeps_entry_with_finding() -> None:
    encoders = "X_train = OrdinalEncoder().fit_transform(X_train)\n" * 9
    leak = "X_train = SelectKBest().fit_transform(X_train, y_train)\n"
    folds = "cross_val_score(LogisticRegression(), X_train, y_train)\n"
    section = build_section(START + encoders + leak + folds)
    assert get_titles(section, DiagramStage.PREPROCESSING)[-2:] == ["SelectKBest", "and 7 more"]
    assert len(section.overview.summaries[0].steps) == 10


def test_twenty_models_share_their_steps_and_nothing_overlaps() -> None:
    section = build_section(TWENTY_MODELS)
    picture = section.diagram
    assert len(get_titles(section, DiagramStage.FIT)) == 20
    assert get_titles(section, DiagramStage.PREPROCESSING) == ["StandardScaler"]
    assert picture.width <= 1160
    for one, other in combinations(picture.node_layouts, 2):
        assert one.x != other.x or one.y + one.height < other.y or other.y + other.height < one.y


def test_long_names_break_between_their_parts() -> None:
    entries = (StepEntry("`HistGradientBoostingClassifierWithCalibration`", "x" * 500, None),)
    (frame,) = Diagram([DiagramNode(DiagramStage.FIT, entries)]).node_layouts
    lines = [line.text for line in frame.entry_layouts[0].lines]
    assert lines[:2] == ["HistGradientBoostingClassifier", "WithCalibration"]
    assert len(lines) == 5
    assert lines[-1].endswith("…")


def test_analysis_gaps_are_listed() -> None:
    code = "import vendor\n" + IMPORTS + LOAD + "X = vendor.polish(X)\n" + SPLIT + SCORE
    (item,) = build_section(code).overview.gaps
    assert item.text.startswith("What `polish` does with `X` is unknown. Include its source")
    assert [location.line for location in item.locations] == [8]
    assert not build_section(CLEAN).overview.gaps


def test_unparsed_cell_is_listed_when_its_rule_is_ignored() -> None:
    result = lint_cells([START, "def (", SCORE], ignore=["ML001"])
    (section,) = build_sections(result, result.findings)
    (item,) = section.overview.gaps
    assert item.text.startswith("Not analysed")
    assert item.locations[0].cell == 2
    assert len(section.overview.summaries) == 1


def test_review_questions_depend_on_program() -> None:
    request = " ".join(texts(build_section(CLEAN).overview.questions))
    assert "known at prediction time: `a`, `b`?" in request
    assert "A random split" in request
    in_order = " ".join(
        texts(build_section(CLEAN.replace("(X, y)", "(X, y, shuffle=False)")).overview.questions)
    )
    assert "A random split" not in in_order


def test_diagram_marks_findings_of_every_fixture_with_model() -> None:
    result = lint_paths(sorted((ROOT / "fixtures").glob("ML*")), jobs=1)
    sections = [section for section in build_sections(result, result.findings) if section.overview.summaries]
    missing = [
        (section.path, detail.finding.rule)
        for section in sections
        for detail in section.details
        if detail.finding.rule > "ML1"
        and detail.finding.rule not in {rule for _, rule in get_marked_entries(section)}
    ]
    assert len(sections) > 100
    # The diagram has no entry for an Optuna study.
    assert [path for path, _ in missing if not path.endswith("optuna_folds_cover_the_test_rows.py")] == []
