import random
import string
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.exports.text_fingerprint import compute_text_fingerprint

COVER = (
    "Institutional repository\nThis copy was deposited by the author after the embargo had ended last year."
)


def generate_pages(seed, page_count=4, width=70):
    rng = random.Random(seed)

    def generate_sentence():
        return " ".join("".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(12)) + "."

    return [textwrap.fill(" ".join(generate_sentence() for _ in range(20)), width) for _ in range(page_count)]


def compute_fingerprint(pages):
    return compute_text_fingerprint("".join(f"{page}\n\f" for page in pages))


@pytest.mark.parametrize(
    "build_copy",
    [
        lambda seed: [COVER, *generate_pages(seed)],
        lambda seed: [*generate_pages(seed), COVER],
        lambda seed: [f"{page}\nLent to a reader, sheet {n}" for n, page in enumerate(generate_pages(seed))],
        lambda seed: ["Downloaded on 4 May\n" + "\n\f".join(generate_pages(seed))],
        lambda seed: [page.replace("fi", "\ufb01") for page in generate_pages(seed, width=50)],
    ],
    ids=["cover", "back cover", "stamp on each page", "stamp on the first page", "other line breaks"],
)
def test_copies_share_the_fingerprint(build_copy):
    for seed in range(10):
        assert compute_fingerprint(build_copy(seed)) == compute_fingerprint(generate_pages(seed))


def test_one_page_text_is_unchanged_by_a_cover_that_repeats_its_title():
    page = f"Notes on tides\n{generate_pages(0, 1)[0]}"
    assert compute_fingerprint([f"Notes on tides\n{COVER}", page]) == compute_fingerprint([page])


def test_different_papers_with_one_cover_have_distinct_fingerprints():
    assert len({compute_fingerprint([COVER, *generate_pages(seed)]) for seed in range(50)}) == 50


@pytest.mark.parametrize(
    "template",
    [
        "{prose}\nInvoice {number}",
        "{prose}\nInvoice {number}\f{prose}\nInvoice {number}",
        "https://example.org/{number}",
    ],
)
def test_short_texts_that_differ_in_one_number_have_distinct_fingerprints(template):
    [prose] = generate_pages(0, 1)
    assert len({compute_text_fingerprint(template.format(prose=prose, number=n)) for n in range(5)}) == 5


def test_blank_text_has_no_fingerprint():
    assert compute_text_fingerprint(" \n\f") is None


@given(st.text())
def test_trailing_blank_page_does_not_change_the_fingerprint(text):
    assert compute_text_fingerprint(f"{text}\f\f") == compute_text_fingerprint(f"{text}\f")
