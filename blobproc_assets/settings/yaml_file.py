"""Reads blobproc.yaml. No message quotes a value, which may be a secret."""

import logging
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

import yaml
from yaml.constructor import BaseConstructor

from blobproc_assets.errors import SettingError
from blobproc_assets.settings.keys import KEYS

log = logging.getLogger(__name__)

_QUOTED_WORD = re.compile(r" '[^'<]{2,}'")


def read_settings_file(file: Path) -> Iterator[tuple[str, object]]:
    """Yield each key and value. Reads YAML nodes, since `yaml.load` drops the first of duplicate sections."""
    seen_names = set()
    for name, node in _flatten_mapping(_parse_root_node(file)):
        location = f"{file}, line {node.start_mark.line + 1}"
        # The base constructor keeps every scalar as written, so a secret such as 0123 stays a string.
        value = BaseConstructor().construct_object(node, deep=True)
        if name not in KEYS:
            if value:
                log.warning(f"{file}: the key {name} is unknown and has no effect{_suggest_keys(name)}")
            continue
        if name in seen_names:
            raise SettingError(f"{location}: {name} is set twice; remove one occurrence")
        if _is_only_markup(node):
            raise SettingError(f"{location}: the value of {name} starts with ! or &; quote the value")
        seen_names.add(name)
        yield name, None if value in ("null", "Null", "NULL", "~") else value


def _parse_root_node(file: Path) -> yaml.MappingNode:
    try:
        root = yaml.compose(file.read_bytes(), yaml.BaseLoader)
        if root:
            BaseConstructor().construct_object(root, deep=True)  # refuses an alias that contains itself
    except OSError as error:
        raise SettingError(f"cannot read the configuration file {file}: {error.strerror}") from None
    except yaml.YAMLError as error:
        line = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        problem = _QUOTED_WORD.sub("", str(getattr(error, "problem", error)))
        raise SettingError(f"{file} is not valid YAML{line}: {problem}") from None
    if not (root and root.value):
        return yaml.MappingNode("", [])
    if not isinstance(root, yaml.MappingNode):
        raise SettingError(f"{file} must contain a YAML mapping of `key: value` lines")
    return root


def _flatten_mapping(mapping: yaml.MappingNode, prefix: str = "") -> Iterator[tuple[str, yaml.Node]]:
    for key, node in mapping.value:
        name = prefix + str(key.value).lower().replace("-", "_")
        if isinstance(node, yaml.MappingNode) and name not in KEYS:
            yield from _flatten_mapping(node, f"{name}.")
        else:
            yield name, node


def _is_only_markup(node: yaml.Node) -> bool:
    """Return whether `node` is only a tag or an anchor, which YAML reads as an empty value."""
    is_bare_and_empty = isinstance(node, yaml.ScalarNode) and not (node.value or node.style)
    return is_bare_and_empty and node.end_mark.index > node.start_mark.index


def _suggest_keys(name: str) -> str:
    similar_names = [key for key in KEYS if key.endswith(f".{name}")] or get_close_matches(name, KEYS, n=1)
    return f"; did you mean {' or '.join(similar_names)}?" if similar_names else ""
