"""The few CSS properties that change which text a page shows, from inline styles and simple selectors."""

import re
from collections.abc import Iterable

from lxml import etree

from blobproc_assets.derive.formats.baseline_shifts import SUBSCRIPT, SUPERSCRIPT, parse_shift

type Declarations = dict[str, str]

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_BRACE = re.compile(r"([{}])")
_SELECTOR = re.compile(r"[\w-]*(?:[.#][\w-]+)?")
_CLASS_OR_ID = re.compile(r"[.#](?:[\w-]|\\.)+")
_PRINT_MEDIA = re.compile(r"\s*@media\s+print\s*$")
_HIDING_VALUES = ("none", "hidden")
_PROPERTIES = {
    "display",
    "visibility",
    "font-family",
    "list-style-type",
    "white-space",
    "vertical-align",
    "font-variant-position",
    "font-size",
    "position",
    "top",
    "bottom",
    "grid-template-columns",
}
_SHIFTS_BY_EDGE = {"top": SUPERSCRIPT, "text-top": SUPERSCRIPT, "bottom": SUBSCRIPT, "text-bottom": SUBSCRIPT}
_SIZE_IN_FONT_SHORTHAND = re.compile(r"[0-9](?:pt|px|r?em|%)\S{0,20}\s+")


class StyleSheet:
    """Applies selectors of a tag, a class, an id, or a tag with either, outside `@media`.

    Any other rule may override these, so text that such a rule could reveal is not hidden.
    """

    def __init__(self, sources: Iterable[str] = (), parent: StyleSheet | None = None) -> None:
        self._rules: dict[str, Declarations] = dict(parent._rules) if parent else {}
        self._revealed_names: set[str] = set(parent._revealed_names) if parent else set()
        for source in sources:
            self._add_rules(source)

    def get_style(self, element: etree._Element) -> Declarations:
        style: Declarations = {}
        if self._rules:  # in the order of specificity
            classes = [f".{name}" for name in element.get("class", "").split()]
            tag, id_selector = str(element.tag), f"#{element.get('id')}"
            for selector in (
                tag,
                *classes,
                *(tag + name for name in classes),
                id_selector,
                tag + id_selector,
            ):
                style |= self._rules.get(selector, {})
            if not self._revealed_names.isdisjoint((*classes, id_selector)):
                style = {name: value for name, value in style.items() if value not in _HIDING_VALUES}
            if style.get("list-style-type") == "none":  # usually a reset, or replaced by a counter
                del style["list-style-type"]
        return style | _parse_declarations(inline) if (inline := element.get("style")) else style

    def _add_rules(self, source: str) -> None:
        preludes: list[str] = []  # the text before each open brace
        tokens = _BRACE.split(_COMMENT.sub("", source))
        for text, brace in zip(tokens[::2], tokens[1::2], strict=False):
            if brace == "{":
                preludes.append(text.rpartition(";")[2])  # after any `@import`
            elif preludes:
                selectors, declarations = preludes.pop().split(","), _parse_declarations(text)
                if declarations and not (preludes and _PRINT_MEDIA.match(preludes[0])):
                    for selector in selectors:
                        self._add_rule(selector.strip(), declarations, is_conditional=bool(preludes))

    def _add_rule(self, selector: str, declarations: Declarations, is_conditional: bool) -> None:
        if not is_conditional and _SELECTOR.fullmatch(selector):
            tag, separator, name = selector.partition("." if "." in selector else "#")
            key = tag.lower() + separator + name
            self._rules[key] = self._rules.get(key, {}) | declarations
        elif declarations.get("display", "none") != "none" or declarations.get("visibility") == "visible":
            names = _CLASS_OR_ID.findall(selector.rpartition(" ")[2])
            self._revealed_names.update(name.replace("\\", "") for name in names)


def get_baseline_shift(style: Declarations) -> float:
    """Return the shift that `style` gives an inline element."""
    alignment = style.get("vertical-align", "")
    if alignment in _SHIFTS_BY_EDGE and "font-size" in style:  # moves only text of another size
        return _SHIFTS_BY_EDGE[alignment]
    shift = parse_shift(alignment) or parse_shift(style.get("font-variant-position", ""))
    if style.get("position") == "relative":
        shift += -parse_shift(style.get("top", "")) or parse_shift(style.get("bottom", ""))
    return shift


def _parse_declarations(source: str) -> Declarations:
    """Values are in lower case, and `font-family` has only its first font."""
    declarations = {}
    for declaration in source.lower().split(";"):
        name, _, value = map(str.strip, declaration.partition("!")[0].partition(":"))
        if name == "font":
            name, value = "font-family", _SIZE_IN_FONT_SHORTHAND.split(value)[-1]
        elif name == "list-style":
            name, value = "list-style-type", re.sub(r"inside|outside", "", value)
        if name in _PROPERTIES and value not in ("", "inherit"):
            declarations[name] = (
                value.partition(",")[0].strip(" \"'") if name == "font-family" else value.strip()
            )
    return declarations
