"""Resolves the engine's sites to the locations of a result, and finds the findings at them."""

import os
from collections import defaultdict
from collections.abc import Iterable

from mllint.analysis.locations import resolve_location
from mllint.domain.sites import Site
from mllint.findings import Finding, Location
from mllint.syntax import nodes as cst


class FindingIndex:
    """A run's findings, indexed by their own location and by the locations in their traces."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.by_location: dict[Location, list[Finding]] = defaultdict(list)
        self.by_trace_location: dict[Location, list[Finding]] = defaultdict(list)
        for finding in findings:
            self.by_location[finding.location].append(finding)
            for note in finding.trace:
                self.by_trace_location[note.location].append(finding)


class SiteLocator:
    """Locates the sites of one file. Its cache keeps that file's syntax tree in memory."""

    def __init__(self, findings: FindingIndex) -> None:
        self._finding_index = findings
        self._working_directory = os.path.join(os.getcwd(), "")  # a result's paths are relative to it
        self._location_cache: dict[object, Location] = {}

    def locate_site(self, site: Site) -> Location:
        if site.node not in self._location_cache:
            self._location_cache[site.node] = self.to_display_location(resolve_location(site))
        return self._location_cache[site.node]

    def to_display_location(self, location: Location) -> Location:
        return location._replace(path=location.path.removeprefix(self._working_directory))

    def locate_sites(self, sites: Iterable[Site | None]) -> tuple[Location, ...]:
        return tuple(sorted({self.locate_site(site) for site in sites if site}))

    def locate_outermost_caller(self, site: Site) -> Location | None:
        """Return the location of the outermost call that leads to `site`."""
        outermost = None
        while site.caller:
            site = site.caller
            outermost = site if isinstance(site.node, cst.Call) else outermost
        return self.locate_site(outermost) if outermost else None

    def get_findings_at(self, sites: Iterable[Site | None], *rules: str) -> tuple[Finding, ...]:
        """Return the findings of `rules` at `sites`. One call can be a split, a fit and an evaluation."""
        return self._select_findings(self._finding_index.by_location, sites, rules)

    def get_findings_traced_through(self, sites: Iterable[Site | None], *rules: str) -> tuple[Finding, ...]:
        """Return the findings of `rules` whose trace includes one of `sites`."""
        return self._select_findings(self._finding_index.by_trace_location, sites, rules)

    def _select_findings(
        self, index: dict[Location, list[Finding]], sites: Iterable[Site | None], rules: tuple[str, ...]
    ) -> tuple[Finding, ...]:
        findings = {finding for location in self.locate_sites(sites) for finding in index.get(location, ())}
        return tuple(sorted(finding for finding in findings if finding.rule.startswith(rules)))
