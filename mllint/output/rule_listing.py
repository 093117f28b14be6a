"""`--list-rules` and `--explain`."""

from typing import TextIO

lazy from rich.console import Console
lazy from rich.markdown import Markdown

from mllint.rule_registry import RULES, read_rule_page


def write_rule_list(stream: TextIO) -> None:
    width = max(len(rule.name) for rule in RULES.values())
    for rule in RULES.values():
        level = "opt-in" if rule.is_opt_in else rule.level
        stream.write(f"{rule.id}  {rule.name:{width}}  {level:7}  {rule.summary}\n")


def write_rule_pages(rule_ids: list[str], stream: TextIO) -> None:
    markdown = "\n".join(map(read_rule_page, rule_ids))
    if not stream.isatty():
        stream.write(markdown)
        return
    console = Console(file=stream)
    console.print(Markdown(markdown, code_theme="ansi_dark", hyperlinks=False), width=min(console.width, 100))
