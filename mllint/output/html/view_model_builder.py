"""Interprets a file again, as the run did, and builds its overview from the event log."""

from functools import reduce
from operator import add

from mllint.analysis.driver import interpret_program
from mllint.checks.holdouts import EventIndex
from mllint.output.html.evaluation_counts import index_test_set_usage
from mllint.output.html.limitations import list_exceeded_limits, list_review_questions, list_source_errors
from mllint.output.html.locations import SiteLocator
from mllint.output.html.model_provenance import build_provenances
from mllint.output.html.model_summaries import build_model_summaries
from mllint.output.html.provenance_trees import build_data_flow_trees
from mllint.output.html.view_model import FileOverview, LocatedText
lazy from mllint.runner.file_check import AnalysisInputs


def build_overview(inputs: AnalysisInputs, locator: SiteLocator) -> FileOverview:
    """Return the overview of the program in `inputs`. Call it under `run_with_large_stack`."""
    program, project, annotations, writers = inputs
    if program is None or not program.blocks:
        return FileOverview(gaps=list_source_errors(project, locator))
    try:
        interpretation = interpret_program(program, project, annotations, writers)
    except RecursionError:
        return FileOverview(
            gaps=(LocatedText("Not analysed: the nesting depth exceeds the recursion limit."),)
        )
    event_log = reduce(
        add, (result.event_log for result in interpretation.uncalled_results), interpretation.event_log
    )
    event_index = EventIndex(event_log, annotations)
    provenances = build_provenances(event_index, index_test_set_usage(event_index, locator))
    return FileOverview(
        build_data_flow_trees(provenances, locator),
        build_model_summaries(provenances, locator),
        list_source_errors(project, locator)
        + list_exceeded_limits(interpretation.limit_diagnostics, locator),
        list_review_questions(provenances, locator),
    )
