"""Renders the HTML report and parses it into an element tree."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser

from mllint import output
from mllint.api import Result
from mllint.output.context import OutputContext
from tests.support.commands import IMPORTS, LOAD, SCALE, SPLIT

TWENTY_MODELS = (IMPORTS + LOAD + SCALE + SPLIT) + "".join(
    f"model_{number} = LogisticRegression(C={number + 1})\n"
    f"model_{number}.fit(X_train, y_train)\n"
    f"print(model_{number}.score(X_test, y_test))\n"
    for number in range(20)
)
MARKUP = "</script></title></svg><img src=x onerror=alert(1)>{{7*7}}&amp;"
MARKUP_FILE_NAME = "<b onclick=alert(1)>\"'&.py"
# `MARKUP` is a column name and a comment on the reported line, and so appears in the fix. The
# data file name also contains markup.
PROGRAM_WITH_MARKUP = (
    (IMPORTS + LOAD + SCALE + SPLIT + "LogisticRegression().fit(X_train, y_train).score(X_test, y_test)\n")
    .replace('"a"', f'"{MARKUP}"')
    .replace("data.csv", "<img src=x>.csv")
    .replace(SCALE, f"{SCALE.rstrip()}  # {MARKUP}\n")
)


@dataclass
class Element:
    tag: str
    attributes: dict[str, str | None]
    children: list[Element | str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(self._get_raw_text().split())

    def find(self, tag: str = "", style: str = "") -> list[Element]:
        required_classes = set(style.split())
        return [
            element
            for element in self._iter_descendants()
            if tag in ("", element.tag)
            and required_classes <= set((element.attributes.get("class") or "").split())
        ]

    def _iter_descendants(self) -> Iterator[Element]:
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child._iter_descendants()

    def _get_raw_text(self) -> str:
        return "".join(child if isinstance(child, str) else child._get_raw_text() for child in self.children)


class _TreeBuilder(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.open_elements = [Element("document", {})]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        element = Element(tag, dict(attrs))
        self.open_elements[-1].children.append(element)
        if tag != "meta":
            self.open_elements.append(element)

    def handle_endtag(self, tag: str) -> None:
        assert self.open_elements.pop().tag == tag

    def handle_data(self, data: str) -> None:
        self.open_elements[-1].children.append(data)


def parse_html(page: str) -> Element:
    parser = _TreeBuilder()
    parser.feed(page)
    (document,) = parser.open_elements
    return document


def render_html(result: Result) -> str:
    stream = io.StringIO()
    output.write_output("html", OutputContext(result), stream)
    return stream.getvalue()
