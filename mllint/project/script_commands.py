"""Finds the arguments that `dvc.yaml`, `MLproject` or an AzureML job file passes to a script."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from mllint.project.import_resolution import Project
from mllint.project.resources import Document, ResourceError, Scalar, read_resource

_UNKNOWN_TEXT = "\0"
_COMMAND_SEPARATORS = ("&&", "||", ";", "|", ">", ">>", "<")
_AZUREML_DIRECTORY_PATTERN = re.compile(r"\.?(azure.*|aml|mlops|jobs?|pipelines?)/", re.IGNORECASE)
_AZUREML_FILE_PATTERN = re.compile(r".*(job|pipeline|train).*\.ya?ml", re.IGNORECASE)
_MAX_AZUREML_DEPTH = 3
_MAX_BINDING_DEPTH = 5


class _Command(NamedTuple):
    text: str
    working_directory: str


def find_script_arguments(project: Project, script_path: str) -> list[str | None] | None:
    """Return `sys.argv[1:]` of `script_path`, or None if no command runs it.

    A word is None if it is not constant, or if it differs between the commands that run the script.
    """
    candidates = [
        arguments
        for directory in project.list_working_directories(script_path)
        for command in _list_commands(project, directory)
        for arguments in _match_script(command, script_path)
    ]
    if len({len(arguments) for arguments in candidates}) != 1:
        return None
    return [
        words[0] if len(set(words)) == 1 and _UNKNOWN_TEXT not in words[0] else None
        for words in zip(*candidates, strict=True)
    ]


def _list_commands(project: Project, directory: str) -> Iterator[_Command]:
    if project.has_file(path := os.path.join(directory, "dvc.yaml")):
        yield from _list_dvc_commands(project, path)
    if project.has_file(path := os.path.join(directory, "MLproject")):
        yield from _list_mlflow_commands(project, path)
    for path in _find_azureml_files(project, directory):
        yield from _list_azureml_commands(project, path)


def _match_script(command: _Command, script_path: str) -> Iterator[list[str]]:
    """Yield the arguments of each simple command in `command` that runs `script_path`."""
    lexer = shlex.shlex(command.text.replace("\\\n", " "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:  # an unclosed quotation
        return
    directory = command.working_directory
    for index, word in enumerate(words):
        previous = words[index - 1] if index else ""
        if previous == "cd":
            directory = os.path.join(directory, word)
        relative_path = f"{word.replace('.', '/')}.py" if previous == "-m" else word
        if os.path.normpath(os.path.join(directory, relative_path)) == script_path:
            rest = words[index + 1 :]
            end = next((i for i, other in enumerate(rest) if other in _COMMAND_SEPARATORS), len(rest))
            yield [_UNKNOWN_TEXT if "$" in other else other for other in rest[:end]]


def _read_mapping(project: Project, path: str) -> dict[Scalar, Document]:
    with suppress(ResourceError):
        return _to_mapping(read_resource(project, path))
    return {}


def _to_mapping(document: Document) -> dict[Scalar, Document]:
    return document if isinstance(document, dict) else {}


def _look_up(document: Document, dotted_key: str) -> Document:
    for key in re.findall(r"[^.\[\]\s]+", dotted_key):
        is_index = isinstance(document, list) and key.isdecimal() and int(key) < len(document)
        document = (
            document[int(key)] if isinstance(document, list) and is_index else _to_mapping(document).get(key)
        )
    return document


def _substitute(pattern: str, text: Document, resolve: Callable[[str], Document]) -> str:
    def format_match(match: re.Match[str]) -> str:
        value = resolve(match[1].strip())
        return str(value) if isinstance(value, str | int | float) else _UNKNOWN_TEXT

    return re.sub(pattern, format_match, text) if isinstance(text, str) else ""


def _list_dvc_commands(project: Project, path: str) -> Iterator[_Command]:
    directory, document = os.path.dirname(path), _read_mapping(project, path)
    variables: dict[Scalar, Document] = {}
    declared = document.get("vars")
    for source in ["params.yaml", *(declared if isinstance(declared, list) else ())]:
        if isinstance(source, str):
            source_path = os.path.normpath(os.path.join(directory, source.partition(":")[0]))
            variables |= _read_mapping(project, source_path) if project.has_file(source_path) else {}
        else:
            variables |= _to_mapping(source)
    interpolate = partial(_substitute, r"\$\{([^}]*)\}", resolve=partial(_look_up, variables))
    for definition in map(_to_mapping, _to_mapping(document.get("stages")).values()):
        stage = _to_mapping(definition.get("do", definition))
        commands = stage.get("cmd")
        for text in commands if isinstance(commands, list) else [commands]:
            yield _Command(interpolate(text), os.path.join(directory, interpolate(stage.get("wdir"))))


def _list_mlflow_commands(project: Project, path: str) -> Iterator[_Command]:
    for entry_point in map(
        _to_mapping, _to_mapping(_read_mapping(project, path).get("entry_points")).values()
    ):
        defaults = {
            name: _to_mapping(parameter).get("default")
            for name, parameter in _to_mapping(entry_point.get("parameters")).items()
        }
        yield _Command(
            _substitute(r"\{(\w+)\}", entry_point.get("command"), defaults.get), os.path.dirname(path)
        )


def _find_azureml_files(project: Project, directory: str, depth: int = 0) -> Iterator[str]:
    """Job files have no fixed name, so those with a conventional name or directory are read."""
    for entry in project.list_directory(directory):
        if _AZUREML_FILE_PATTERN.fullmatch(entry):
            yield os.path.join(directory, entry)
        elif depth < _MAX_AZUREML_DEPTH and (
            entry.endswith("/") if depth else _AZUREML_DIRECTORY_PATTERN.fullmatch(entry)
        ):
            yield from _find_azureml_files(project, os.path.join(directory, entry[:-1]), depth + 1)


def _list_azureml_commands(project: Project, path: str) -> Iterator[_Command]:
    root = _read_mapping(project, path)
    prefixed_jobs = {f"parent.jobs.{name}": job for name, job in _to_mapping(root.get("jobs")).items()}

    def resolve_binding(prefix: str, component: Document, name: str, depth: int = 0) -> Document:
        """Return the literal or the path that `name`, such as `inputs.data`, has in the job at `prefix`."""
        key = f"{prefix}.{name}" if prefix else name
        value = _look_up({"parent": root}, key)
        if value is None:
            value = _look_up(component, f"{name}.default")
        value = value.get("path") if isinstance(value, dict) else value
        if isinstance(value, str) and (match := re.fullmatch(r"\$\{\{(.*)\}\}", value)):
            return (
                resolve_binding("", None, match[1].strip(), depth + 1) if depth < _MAX_BINDING_DEPTH else None
            )
        if value is None and ".outputs." in key:
            return f"azureml://{os.path.basename(path)}/{key.removeprefix('parent.').replace('.', '/')}"
        return value

    for prefix, job in (prefixed_jobs or {"parent": root}).items():
        component, directory = _to_mapping(job).get("component", job), os.path.dirname(path)
        if isinstance(component, str):
            component_path = os.path.normpath(os.path.join(directory, component.removeprefix("file:")))
            component = _read_mapping(project, component_path) if project.has_file(component_path) else {}
            directory = os.path.dirname(component_path)
        code, text = _to_mapping(component).get("code"), _to_mapping(component).get("command")
        if isinstance(code, str) and isinstance(text, str):
            text = re.sub(r"\$\[\[(.*?)\]\]", r"\1", text)  # an optional input
            command = _substitute(r"\$\{\{(.*?)\}\}", text, partial(resolve_binding, prefix, component))
            yield _Command(command, os.path.join(directory, code))
