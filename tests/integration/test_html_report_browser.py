"""The page in a real browser."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import pytest

from tests.support.commands import CALLER, HELPER, run_command, run_mllint, write_files
from tests.support.html_report import MARKUP, PROGRAM_WITH_MARKUP, TWENTY_MODELS, parse_html

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--allow-file-access-from-files", "--dump-dom"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
)
# The report allows no script, so a page around it measures it, untouched, in a frame.
PROBE = """<!DOCTYPE html>
<pre></pre>
<script>
function measure(frame) {
  const view = frame.contentWindow, page = view.document;
  const all = selector => [...page.querySelectorAll(selector)];
  const box = element => element.getBoundingClientRect();
  const colour = (selector, name) => view.getComputedStyle(page.querySelector(selector))[name];
  const isCutOff = text => text.getBBox().x + text.getBBox().width > text.ownerSVGElement.width.baseVal.value;
  const facts = {
    steps: all(".step").length,
    cutOff: all(".step text").filter(isCutOff).map(text => text.textContent),
    smallestText: Math.min(...all(".step text").map(text => box(text).height)),
    scrollsSideways: page.documentElement.scrollWidth > view.innerWidth,
    background: colour("body", "backgroundColor"),
    leak: colour(".edge.leak", "stroke"),
    injected: all("script, img").length,
  };
  page.querySelector(".step.leak a").dispatchEvent(new view.MouseEvent("click", {bubbles: true}));
  const target = page.querySelector(":target"), place = box(target);
  facts.target = target.textContent;
  facts.targetShows = page.elementFromPoint(place.x + 80, place.y + 5) === target;
  document.querySelector("pre").textContent = JSON.stringify(facts);
}
</script>
<iframe src="report.html" width="1280" height="800" onload="measure(this)"></iframe>
"""


def measure_page(directory: Path, scheme: int) -> dict[str, Any]:
    assert CHROMIUM
    options = (f"--user-data-dir={directory / 'profile'}", f"--blink-settings=preferredColorScheme={scheme}")
    done = run_command(directory, CHROMIUM, *FLAGS, *options, (directory / "probe.html").as_uri())
    assert done.returncode == 0, done.stderr
    facts: dict[str, Any] = json.loads(parse_html(done.stdout).find("pre")[0].text)
    return facts


def parse_color_channels(color: str) -> list[int]:
    return [int(channel) for channel in color.removeprefix("rgb(").removesuffix(")").split(",")]


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")
def test_contrast_and_links_in_both_color_schemes(tmp_path: Path) -> None:
    write_files(tmp_path, {"markup.py": PROGRAM_WITH_MARKUP, "twenty.py": TWENTY_MODELS, "probe.html": PROBE})
    long_name = "preparation_of_the_tables_for_every_model"
    write_files(
        tmp_path, {f"{long_name}.py": HELPER, "train.py": CALLER.replace("from prep ", f"from {long_name} ")}
    )
    assert run_mllint(tmp_path, "--format", "html", "-o", "report.html").returncode == 1
    dark, light = measure_page(tmp_path, 0), measure_page(tmp_path, 1)
    assert max(parse_color_channels(dark["background"])) < 50
    assert min(parse_color_channels(light["background"])) > 200
    for facts in (dark, light):
        red, green, blue = parse_color_channels(facts["leak"])
        assert red > 1.5 * max(green, blue)
        assert facts["steps"] > 40
        assert facts["cutOff"] == []
        assert facts["smallestText"] >= 11
        assert not facts["scrollsSideways"]
        assert facts["injected"] == 0
        assert facts["target"] == f"X = StandardScaler().fit_transform(X) # {MARKUP}"
        assert facts["targetShows"]
