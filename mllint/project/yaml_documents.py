"""Parses YAML within limits on its depth and on its size after alias expansion."""

import yaml


class _PlainLoader(yaml.CSafeLoader):
    """Loads a node with an application tag, such as `!!python/object`, as None."""


_PlainLoader.add_constructor(None, lambda loader, node: None)


def parse_yaml(text: str, max_nodes: int, max_depth: int) -> object:
    """Return the document in `text`. Raise `ValueError` if it is invalid or exceeds a limit."""
    try:
        _check_limits(text, max_nodes, max_depth)
        return yaml.load(text, _PlainLoader)
    except yaml.MarkedYAMLError as error:
        position = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"invalid YAML{position}") from error
    except (
        yaml.YAMLError,
        LookupError,
        AttributeError,
    ) as error:  # as for `!!bool text`
        raise ValueError("invalid YAML") from error


def _check_limits(text: str, max_nodes: int, max_depth: int) -> None:
    """Check the event stream, because loading recurses in C and expands merge keys exponentially."""
    node_count = 0
    sizes_by_anchor: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []  # the anchor, and `node_count` at the start
    for event in yaml.parse(text, _PlainLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, node_count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start_count = open_collections.pop()
            sizes_by_anchor[anchor] = node_count - start_count
        if isinstance(event, yaml.NodeEvent):
            node_count += sizes_by_anchor.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if node_count > max_nodes:
            raise ValueError(f"it expands to more than {max_nodes:,} nodes")
        if len(open_collections) > max_depth:
            raise ValueError(f"its depth exceeds the limit of {max_depth}")
