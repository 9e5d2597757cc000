"""Finds the main content of a web page, by its landmarks, its class names and its density of links."""

import re
from copy import deepcopy
from dataclasses import dataclass
from itertools import takewhile

from lxml import etree

type Element = etree._Element

_HEADING_TAGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BOILERPLATE_ROLES = {
    "navigation",
    "banner",
    "contentinfo",
    "complementary",
    "search",
    "dialog",
    "alertdialog",
}
_BOILERPLATE_ROLES |= {"menu", "menubar", "toolbar"}
_NAMED_TAGS = {"div", "section", "aside", "ul", "ol", "form", "table", "td", "p", "span", "a"}
_BLOCK_TAGS = {"div", "section", "ul", "ol", "dl", "table", "tbody", "tr", "td", "p", "center", "font"}
_NAME_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_BOILERPLATE_WORDS = {
    *("ad", "ads", "advert", "advertisement", "banner", "breadcrumb", "breadcrumbs", "consent", "cookie"),
    *("cookies", "editsection", "footer", "gdpr", "masthead", "modal", "navbar", "newsletter", "popup"),
    *("navfooter", "navheader", "promo", "share", "sharing", "sidebar", "skip", "topbar"),
}
_NAVIGATION_WORDS = {
    "dropdown",
    "menu",
    "nav",
    "navbox",
    "navigation",
    "pager",
    "pagination",
    "related",
    "social",
    "toolbar",
}
"""Content has these names too, so an element must also consist of links."""
_PAGE_HEADER_NAME = re.compile(r"(?:site|page|main|global|top)?[-_]?(?:header|head)", re.IGNORECASE)
_MAX_WIDGET_LENGTH = 200
_MIN_SENTENCE_BYTES, _MIN_PARAGRAPH_BYTES = 40, 100
_SENTENCE_ENDS = tuple(".!?:。！？")


@dataclass(slots=True)
class _TextCounts:
    """Counts for an element and its descendants."""

    prose_length: int = 0
    """Characters outside links."""
    link_length: int = 0
    link_count: int = 0
    fragment_link_count: int = 0
    has_title: bool = False
    has_landmark: bool = False

    def is_link_list(self) -> bool:
        return self.link_count > 1 and self.link_length > 1.5 * self.prose_length


def extract_main_content(root: Element) -> Element:
    """Delete the boilerplate from the tree of `root`, and return the element that contains the content."""
    etree.strip_elements(root, "script", "style", "template", "title", "svg", with_tail=False)
    page_headers = _delete_boilerplate(root)
    introduction = [element for header in page_headers for element in _pop_introduction(header)]
    content = _find_content(root)
    if introduction:
        if content.find(".//h1") is not None:  # the header's is then the name of the site
            introduction = [element for element in introduction if element.tag != "h1"]
        for element in introduction:
            element.tail = None
        introduction[-1].tail, content.text = content.text, None
        content[:0] = introduction
    return content


def _pop_introduction(header: Element) -> list[Element]:
    """Clear a page's `header`. If it has prose, unlike a logo or a tagline, return that and its title."""
    counts = _count_text(header)

    def is_prose(element: Element) -> bool:
        text = " ".join(get_text(element).split())
        min_size = _MIN_SENTENCE_BYTES if text.endswith(_SENTENCE_ENDS) else _MIN_PARAGRAPH_BYTES
        return len(text.encode()) >= min_size and counts[element].prose_length > counts[element].link_length

    has_prose = any(map(is_prose, header.iter("p")))
    elements = list(header.iter("h1", "p")) if has_prose else []
    introduction = [deepcopy(element) for element in elements if element.tag == "h1" or is_prose(element)]
    _clear_element(header)
    return introduction


def _find_content(root: Element) -> Element:
    counts = _count_text(root)
    for is_landmark, min_share in ((_is_main, 0.2), (_is_article, 0.7)):
        landmarks = filter(is_landmark, root.iter())
        landmark = max(landmarks, key=lambda element: counts[element].prose_length, default=None)
        if landmark is not None and counts[landmark].prose_length > min_share * counts[root].prose_length:
            return landmark
    if not counts[root].is_link_list():  # otherwise the links are the content, as on an index page
        _delete_outer_link_lists(root, counts)
    return root


def get_text(element: Element) -> str:
    return etree.tostring(element, method="text", encoding="unicode", with_tail=False)


def _clear_element(element: Element) -> None:
    """Unlike removal, this keeps the text after `element` apart from the text before it."""
    element.clear(keep_tail=True)  # type: ignore[call-arg]


def _is_main(element: Element) -> bool:
    return element.tag == "main" or element.get("role") == "main"


def _is_article(element: Element) -> bool:
    return element.tag == "article"


def _is_data_table(element: Element) -> bool:
    return (
        element.tag == "table"
        and any(element.find(path) is not None for path in ("tr/th", "*/tr/th"))
        and _split_names(element.get("class", "")).isdisjoint(_NAVIGATION_WORDS)
    )


def _split_names(names: str) -> set[str]:
    return {word.lower() for word in _NAME_WORD.findall(names)}


def _count_text(root: Element) -> dict[Element, _TextCounts]:
    counts: dict[Element, _TextCounts] = {}
    for element in reversed(list(root.iter())):  # children before their parent
        total = counts[element] = _TextCounts(len((element.text or "").strip()))
        total.has_title, total.has_landmark = element.tag == "h1", _is_main(element)
        for child in element:
            subtotal = counts[child]
            total.prose_length += subtotal.prose_length + len((child.tail or "").strip())
            total.link_length += subtotal.link_length
            total.link_count += subtotal.link_count
            total.fragment_link_count += subtotal.fragment_link_count
            total.has_title |= subtotal.has_title
            total.has_landmark |= subtotal.has_landmark
        if element.tag == "a" and (target := element.get("href")) is not None:
            total.link_length += total.prose_length
            total.prose_length, total.link_count = 0, 1
            total.fragment_link_count = int(target.startswith("#"))
        elif _is_data_table(element):  # its links are data
            total.prose_length += total.link_length
            total.link_length = 0
    return counts


def _delete_boilerplate(root: Element) -> list[Element]:
    """Return the page-level headers, from which only the nested boilerplate is deleted."""
    counts, page_headers = _count_text(root), []
    stack = [(root, False)]
    while stack:
        parent, is_in_content = stack.pop()
        for element in parent:
            if element.tag == "code" or _is_data_table(element):
                continue
            if element.tag == "pre":
                etree.strip_elements(element, "button", with_tail=False)
            elif element.tag in (*_HEADING_TAGS, "dt", "caption"):
                _delete_permalinks(element)
            elif not is_in_content and _is_page_header(element) and not counts[element].has_landmark:
                page_headers.append(element)
                stack.append((element, True))
            elif _is_boilerplate(element, counts[element], counts[root], is_in_content):
                _clear_element(element)
            else:
                is_content = element.tag in ("article", "section", "figure", "blockquote") or _is_main(
                    element
                )
                stack.append((element, is_in_content or is_content))
    return page_headers


def _is_page_header(element: Element) -> bool:
    return element.tag == "header" or element.get("role") == "banner"


def _delete_permalinks(heading: Element) -> None:
    for anchor in heading.findall(".//a"):
        if anchor.get("href", "").startswith("#") and _is_permalink_text(heading, get_text(anchor)):
            _clear_element(anchor)


def _is_permalink_text(heading: Element, text: str) -> bool:
    """A linked term may consist of symbols, such as an operator."""
    return not any(map(str.isalnum, text)) if heading.tag in _HEADING_TAGS else text.strip() == "¶"


def _is_boilerplate(element: Element, counts: _TextCounts, page: _TextCounts, is_in_content: bool) -> bool:
    tag = element.tag
    if counts.has_landmark:
        return False
    if tag in ("nav", "dialog", "button", "select") or element.get("role") in _BOILERPLATE_ROLES:
        return True
    if tag in ("header", "footer", "aside"):
        return not is_in_content or (counts.is_link_list() and not counts.has_title)
    if tag in ("ul", "ol") and counts.fragment_link_count > 2 and not counts.prose_length:
        return counts.fragment_link_count == counts.link_count  # a table of contents
    # A wrapper of the content can have any name, such as `with-sidebar`.
    if 2 * counts.prose_length > page.prose_length and counts.prose_length > _MAX_WIDGET_LENGTH:
        return False
    if tag == "form" and element.find("tr") is not None:  # old pages wrap rows in a form to avoid its margins
        return False
    if tag in ("form", "noscript") and counts.prose_length < _MAX_WIDGET_LENGTH and not counts.has_title:
        return 2 * counts.prose_length < page.prose_length
    return tag in _NAMED_TAGS and _has_boilerplate_name(element, counts, page, is_in_content)


def _has_boilerplate_name(
    element: Element, counts: _TextCounts, page: _TextCounts, is_in_content: bool
) -> bool:
    names = element.get("class", "").split()
    if not (len(element) and element[0].tag in _HEADING_TAGS[1:]) and element.tag != "section":
        names += element.get("id", "").split()  # the id of a section repeats its heading
    if not names or counts.has_title:
        return False
    words = _split_names(" ".join(names))
    if not words.isdisjoint(_NAVIGATION_WORDS) and counts.link_length > counts.prose_length:
        return True
    # A navigation bar shows its current and unavailable entries without links.
    if (
        "nav" in words
        and not is_in_content
        and counts.prose_length < min(_MAX_WIDGET_LENGTH, page.prose_length / 2)
    ):
        return True
    if element.tag in ("td", "span") and is_in_content:
        return False
    is_page_header = (
        not is_in_content and element.tag == "div" and any(map(_PAGE_HEADER_NAME.fullmatch, names))
    )
    return (is_page_header and counts.link_count > 0) or not words.isdisjoint(_BOILERPLATE_WORDS)


def _delete_outer_link_lists(root: Element, counts: dict[Element, _TextCounts]) -> None:
    """Descend to the element that holds most of the prose, and delete the link lists around the prose."""

    def is_menu(element: Element) -> bool:
        if (previous := element.getprevious()) is not None and previous.tag in _HEADING_TAGS[1:]:
            return False  # the body of a section
        return element.tag in _BLOCK_TAGS and counts[element].is_link_list() and not counts[element].has_title

    container = root
    while len(container) and not _is_data_table(container):
        child = max(container, key=lambda element: counts[element].prose_length)
        is_wrapper = child.tag not in ("p", "pre", "ul", "ol", "dl") and len(child) > 0
        if not is_wrapper or counts[child].prose_length <= 0.7 * counts[container].prose_length:
            break
        for sibling in container:
            if sibling is not child and is_menu(sibling):
                _clear_element(sibling)
        container = child
    children = [child for child in container if counts[child].prose_length or counts[child].link_count]
    for child in takewhile(is_menu, children):
        _clear_element(child)
    # At the end, a list is more often content, such as further reading.
    for child in takewhile(
        lambda child: child.tag not in ("ul", "ol") and is_menu(child), reversed(children)
    ):
        _clear_element(child)
