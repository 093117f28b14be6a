"""SARIF 2.1.0, for code scanning services. A finding's trace becomes its code flow."""

import json
from pathlib import Path
from typing import TextIO
from urllib.parse import quote

from mllint.findings import Finding, Location
from mllint.fingerprints import compute_fingerprints
from mllint.output.text import add_cell_prefix, format_internal_error, format_message_with_advice
from mllint.rule_registry import RULES, Rule, read_rule_page
from mllint.version import get_version
lazy from mllint.output.context import OutputContext

_SCHEMA_URL = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

type JsonObject = dict[str, object]


def write(context: OutputContext, stream: TextIO) -> None:
    rule_ids = sorted({finding.rule for finding in context.findings})
    fingerprints = compute_fingerprints(context.result)
    errors = context.result.errors
    driver = {
        "name": "mllint",
        "version": get_version(),
        "rules": [_serialize_rule(RULES[rule]) for rule in rule_ids],
    }
    invocation = {
        "executionSuccessful": not errors,
        "toolExecutionNotifications": [
            {"level": "error", "message": _serialize_message(format_internal_error(error))}
            for error in errors
        ],
    }
    results = [
        _serialize_result(context, finding, rule_ids.index(finding.rule), fingerprints[finding].digest)
        for finding in context.findings
    ]
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    stream.write(json.dumps({"$schema": _SCHEMA_URL, "version": "2.1.0", "runs": [run]}, indent=2) + "\n")


def _serialize_rule(rule: Rule) -> JsonObject:
    return {
        "id": rule.id,
        "name": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.summary},
        "help": {"text": rule.summary, "markdown": read_rule_page(rule.id)},
        "defaultConfiguration": {"enabled": not rule.is_opt_in, "level": rule.level},
    }


def _serialize_result(
    context: OutputContext, finding: Finding, rule_index: int, fingerprint: str
) -> JsonObject:
    result: JsonObject = {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": RULES[finding.rule].level,
        "message": _serialize_message(add_cell_prefix(finding.location, format_message_with_advice(finding))),
        "locations": [_serialize_location(context, finding.location)],
        "partialFingerprints": {"mllint/v1": fingerprint},
    }
    if finding.trace:
        steps = [
            {
                "location": _serialize_location(context, location)
                | {"message": _serialize_message(add_cell_prefix(location, label))},
                "kinds": [kind],
            }
            for location, kind, label in finding.trace
        ]
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    return result


def _serialize_message(text: str) -> JsonObject:
    # In a SARIF message, `[a](b)` is a link, and code such as `models[0](x)` has that shape.
    # `{0}` is a placeholder, so literal braces are doubled.
    return {"text": text.replace("](", "\\](").replace("{", "{{").replace("}", "}}")}


def _serialize_location(context: OutputContext, location: Location) -> JsonObject:
    path = Path(location.path)
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="surrogateescape")
    region = {"startLine": context.get_physical_line(location)}
    if not location.cell:
        region |= {
            "startColumn": location.column,
            "endLine": location.end_line,
            "endColumn": location.end_column,
        }
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
