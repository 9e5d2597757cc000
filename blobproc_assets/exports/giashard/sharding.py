"""giashard's shard function: FNV-1 of the label just left of a URL's public suffix."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from publicsuffixlist import PSLFILE

from blobproc_assets.errors import InputError

_FNV_OFFSET, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3

# The URLs in which Go's net/url finds a host. urllib accepts far more, and would give other shards.
_ESCAPE = "%[0-9A-Fa-f]{2}"
_URL = re.compile(
    rf"""(?:[A-Za-z][A-Za-z0-9+.-]*:)?//
    (?:(?:[A-Za-z0-9._:~!$&'()*+,;=@-]|{_ESCAPE})*@)?
    (?P<host>(?>(?:[A-Za-z0-9._:~!$&'()*+,;=<>"\[\]\x80-\U0010ffff-]|%[89A-Fa-f][0-9A-Fa-f]|%25)+))
    (?:/(?>(?:[^%?\#\x00-\x1f\x7f]|{_ESCAPE})*))?
    (?:\?[^\#\x00-\x1f\x7f]*+)?
    (?:\#(?>(?:[^%]|{_ESCAPE})*))?""",
    re.VERBOSE,
)
_HOST_AND_PORT = re.compile(r"\[.*\](:[0-9]*)?|(?!\[)([^:]*|.*:[0-9]*)")
_LOOSE_HOST = re.compile(r"(?:[A-Za-z]+://)?([A-Za-z0-9][A-Za-z0-9.-]*[A-Za-z0-9])")
_RULE = re.compile(r"(!|\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*")


def compute_shard(slug: str, bits: int) -> int:
    digest = _FNV_OFFSET
    for byte in slug.encode(errors="surrogateescape"):
        digest = (digest * _FNV_PRIME) % 2**64 ^ byte
    return digest & ((1 << bits) - 1)


def validate_bits(bits: int) -> int:
    if not 0 <= bits <= 63:
        raise InputError(f"invalid -n {bits}: expected 0 to 63, for 2^n shards")
    return bits


class Suffixes:
    """Public Suffix List rules, matched as giashard does: in punycode, against the host as it is written."""

    def __init__(self, rules: Iterable[str]) -> None:
        self._rules = frozenset(rules)

    @classmethod
    def load(cls, suffix_list: Path | None = None, extra_rules: Path | None = None) -> Self:
        files = filter(None, (suffix_list or Path(PSLFILE), extra_rules))
        return cls(rule for file in files for rule in _read_rules(file))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha1("\n".join(sorted(self._rules)).encode()).hexdigest()

    def get_slug(self, url: str) -> str:
        """Return the label left of the URL's public suffix, or "" if `url` has no host."""
        if not (host := _parse_host(url)):
            return ""
        # Lower-case each character separately, as Go does. str.lower() has a final-sigma rule.
        labels = (
            host.lower() if host.isascii() else "".join(character.lower()[0] for character in host)
        ).split(".")
        before_suffix = labels[: self._find_suffix_start(labels)]
        return (before_suffix and before_suffix[-1]) or url.partition("/")[0]

    def _find_suffix_start(self, labels: list[str]) -> int:
        for start in range(max(0, len(labels) - 127), len(labels) - 1):  # DNS allows 127 labels
            parent = ".".join(labels[start + 1 :])
            name = f"{labels[start]}.{parent}"
            if f"!{name}" in self._rules:
                return start + 1
            if name in self._rules or f"*.{parent}" in self._rules:
                return start
        return len(labels) - 1


def _parse_host(url: str) -> str:
    """Return the host with its port, or without the port if `url` is not a valid URL."""
    if (match := _URL.fullmatch(url)) and _HOST_AND_PORT.fullmatch(match["host"]):
        return unquote(match["host"]).rstrip(".")
    return loose_match[1] if (loose_match := _LOOSE_HOST.match(url)) else ""


def _read_rules(file: Path) -> Iterator[str]:
    try:
        lines = file.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "invalid UTF-8")
        raise InputError(f"cannot read the suffix rules in {file}: {cause}") from None
    for number, line in enumerate(lines, 1):
        raw_rule = next(iter(line.lower().split()), "//")
        if raw_rule.startswith("//"):
            continue
        rule = raw_rule if raw_rule.isascii() else re.sub(r"[^.!]+", _to_punycode, raw_rule)
        if not _RULE.fullmatch(rule):
            raise InputError(
                f"invalid suffix rule in line {number} of {file}: {line[:60]!r}; "
                "expected one rule per line, such as example.org, *.example.org or !www.example.org"
            )
        yield rule


def _to_punycode(label: re.Match[str]) -> str:
    return label[0] if label[0].isascii() else "xn--" + label[0].encode("punycode").decode()
