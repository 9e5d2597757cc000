"""Decodes garbled pages by learning each glyph from the OCR of a few lines that contain it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher

from PIL import Image
from pymupdf import mupdf

from blobproc_assets.derive.content import DocumentError
from blobproc_assets.derive.ocr.images import DPI, PageImage, compute_ocr_scale
from blobproc_assets.derive.ocr.reader import OcrReader
from blobproc_assets.derive.pdf.editor import PageEditor
from blobproc_assets.derive.pdf.geometry import Box
from blobproc_assets.derive.pdf.ocr.glyph_samples import (
    MARGIN_PX,
    GlyphId,
    Sample,
    Symbol,
    build_sheet,
    create_sample,
    iter_blank_symbols,
    read_lines,
    rewrite_line,
)
from blobproc_assets.derive.pdf.ocr.text_layers import iter_words
from blobproc_assets.derive.pdf.page_renderer import PageRenderer
from blobproc_assets.derive.pdf.text_output import print_plain_text
from blobproc_assets.derive.text_normalization import REPLACEMENT

_SAMPLES_PER_GLYPH = 3
_MAX_SAMPLED_SHARE = 0.6  # Above this, as in Chinese, OCR of whole pages costs about the same.
_MAX_DISSENT_SHARE = 0.15
_MAX_UNKNOWN_SHARE = 0.02
_ALIGNMENT_PASSES = 3
_MAX_LIGATURE_CHARS = 3
_SHEET_HEIGHT_PX = 3000


class GlyphLearner:
    """Call `select_samples` for every garbled page, then `learn_glyphs`, then `decode_page`."""

    def __init__(self) -> None:
        self._samples: list[tuple[PageRenderer, list[Sample]]] = []
        self._sample_counts: Counter[GlyphId] = Counter()
        self._symbol_count = self._sampled_symbol_count = 0
        self._texts: dict[GlyphId, str] = {}
        self._dissent_shares: dict[GlyphId, float] = {}
        self._blank_glyphs: set[Symbol] = set()
        self._pages_by_font: dict[int, mupdf.FzStextPage] = {}  # keeps each font at its address

    def select_samples(self, page: PageRenderer) -> None:
        stext, lines = read_lines(page)
        samples = []
        for line in sorted(lines, key=lambda line: -len(line.chars)):  # Tesseract reads long lines best.
            self._symbol_count += len(line.symbols)
            indexes = [
                index
                for index, symbol in enumerate(line.symbols)
                if isinstance(symbol, GlyphId) and self._sample_counts[symbol] < _SAMPLES_PER_GLYPH
            ]
            if indexes and (sample := create_sample(line, indexes[0], indexes[-1], page.bounds)):
                samples.append(sample)
                self._sampled_symbol_count += len(sample.symbols)
                for glyph in {symbol for symbol in sample.symbols if isinstance(symbol, GlyphId)}:
                    self._sample_counts[glyph] += 1
                    self._pages_by_font.setdefault(glyph.font_address, stext)
        if samples:
            self._samples.append((page, samples))

    def learn_glyphs(self, reader: OcrReader, max_pixels: int) -> bool:
        """Return False if the samples are too many, or OCR cannot read most of them."""
        if not 0 < self._sampled_symbol_count <= _MAX_SAMPLED_SHARE * self._symbol_count:
            return False
        samples: list[Sample] = []
        confident_count = 0
        for (sheet_samples, sheet_box), ocr_page in reader.read_pages(self._iter_sheets(max_pixels)):
            if isinstance(ocr_page, DocumentError):
                return False
            words = sorted(iter_words(ocr_page, sheet_box))
            for sample in sheet_samples:
                sample.words = [word for word in words if word.is_inside(sample.box)]
            samples += sheet_samples
            confident_count += ocr_page.is_confident * len(sheet_samples)
        votes = _count_votes(pair for sample in samples for pair in _align_by_position(sample))
        # Only these votes can disagree: alignment by text confirms what is decoded already.
        self._dissent_shares = {
            glyph: 1 - max(counts.values()) / counts.total() for glyph, counts in votes.items()
        }
        for _ in range(_ALIGNMENT_PASSES):
            self._elect_texts(votes)
            votes = _count_votes(pair for sample in samples for pair in self._align_by_text(sample))
        self._elect_texts(votes)
        return 2 * confident_count >= len(samples)

    def decode_page(self, page: PageRenderer) -> PageEditor | None:
        """Return the page with the learned characters, or None if too many are unknown or uncertain."""
        stext, lines = read_lines(page)
        symbols = [symbol for line in lines for symbol in line.symbols]
        glyphs = [symbol for symbol in symbols if isinstance(symbol, GlyphId)]
        if sum(glyph not in self._texts for glyph in glyphs) > _MAX_UNKNOWN_SHARE * len(symbols):
            return None
        if sum(self._dissent_shares.get(glyph, 0) for glyph in glyphs) > _MAX_DISSENT_SHARE * len(glyphs):
            return None  # Different glyphs have the same code.
        for line in lines:
            rewrite_line(stext, line, self._decode_symbols(line.symbols))
        return PageEditor(stext, print_plain_text(stext))

    def _iter_sheets(self, max_pixels: int) -> Iterator[tuple[tuple[list[Sample], Box], PageImage]]:
        """Stack the images of the samples on sheets, since OCR has a fixed cost for each image."""
        strips: list[tuple[Sample, Image.Image]] = []
        height = 0
        for page, samples in self._samples:
            scale = compute_ocr_scale(page.bounds.width, page.bounds.height, DPI / 72, max_pixels)
            image = page.render(scale, greyscale=True)
            for sample in samples:
                left, top, right, bottom = (round(side * scale) for side in sample.box)
                strip = image.crop((left, top, right, bottom)).rotate(sample.rotation, expand=True)
                sample.extents = [(start * scale, end * scale) for start, end in sample.extents]
                self._blank_glyphs.update(iter_blank_symbols(sample, strip))
                strips.append((sample, strip))
                if (height := height + strip.height + MARGIN_PX) > _SHEET_HEIGHT_PX:
                    yield build_sheet(strips)
                    strips, height = [], 0
        if strips:
            yield build_sheet(strips)

    def _decode_symbols(self, symbols: Sequence[Symbol]) -> list[str]:
        return [
            symbol if isinstance(symbol, str) else self._texts.get(symbol, REPLACEMENT) for symbol in symbols
        ]

    def _align_by_text(self, sample: Sample) -> Iterator[tuple[Symbol, str]]:
        """Pair symbols with OCR text, between the characters that are decoded already."""
        texts, ocr_text = self._decode_symbols(sample.symbols), sample.text
        operations = SequenceMatcher(None, texts, list(ocr_text), autojunk=False).get_opcodes()
        for _, start, end, text_start, text_end in operations:
            symbols, text = sample.symbols[start:end], ocr_text[text_start:text_end]
            if len(symbols) == len(text):
                yield from zip(symbols, text, strict=True)
            elif len(symbols) == 1 and text.isalpha() and len(text) <= _MAX_LIGATURE_CHARS:
                yield symbols[0], text

    def _elect_texts(self, votes: dict[GlyphId, Counter[str]]) -> None:
        # OCR has no text for a space at the end of a line.
        self._texts = {glyph: " " for glyph in self._blank_glyphs if isinstance(glyph, GlyphId)}
        self._texts |= {glyph: counts.most_common(1)[0][0] for glyph, counts in votes.items()}


def _count_votes(pairs: Iterable[tuple[Symbol, str]]) -> dict[GlyphId, Counter[str]]:
    votes: dict[GlyphId, Counter[str]] = defaultdict(Counter)
    for symbol, text in pairs:
        if isinstance(symbol, GlyphId):
            votes[symbol][text] += 1
    return votes


def _align_by_position(sample: Sample) -> Iterator[tuple[Symbol, str]]:
    """Pair the symbols under each word with its characters, if their counts match."""
    for word in sample.words:
        symbols = [
            symbol
            for symbol, (start, end) in zip(sample.symbols, sample.extents, strict=True)
            if abs(MARGIN_PX + (start + end) / 2 - word.x) < word.width / 2
        ]
        if len(symbols) == len(word.text):
            yield from zip(symbols, word.text, strict=True)
