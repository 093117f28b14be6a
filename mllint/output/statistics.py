"""`--statistics`: the finding count of each rule, in descending order."""

from collections import Counter
from typing import TextIO

from mllint.rule_registry import RULES
lazy from mllint.output.context import OutputContext


def write(context: OutputContext, stream: TextIO) -> None:
    counts = Counter(sorted(finding.rule for finding in context.findings))
    width = len(str(max(counts.values(), default=0)))
    for rule, count in counts.most_common():
        stream.write(f"{count:{width}}  {rule}  {RULES[rule].name}\n")
