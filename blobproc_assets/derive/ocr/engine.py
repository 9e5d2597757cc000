"""The Tesseract engine. It runs in a child process, which keeps the language models loaded between pages."""

import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing.connection import Connection
from pathlib import Path

import tesserocr
from PIL import Image

from blobproc_assets.errors import Outage

_VARIABLES = {
    "tessedit_create_pdf": "1",
    "textonly_pdf": "1",
    "min_characters_to_try": "15",
    "textord_all_prop": "1",  # Skips the search for a fixed pitch, which the neural network does not use.
}
_INVERT_THRESHOLD = 0.7  # Tesseract's default
_MIN_SCRIPT_CONFIDENCE = 0.8


@dataclass(frozen=True, slots=True)
class Recognition:
    text: str
    confidence: float
    """The mean over characters, from 0 to 100."""
    is_upright: bool
    """Most words are wider than they are tall."""
    text_layer: bytes
    """A one-page PDF with only the invisible, positioned text."""


@dataclass(frozen=True, slots=True)
class Orientation:
    rotation: int
    """The clockwise rotation in degrees that makes the text upright."""
    script: str
    is_script_certain: bool


def recognize_text(
    data_directory: str, image: Image.Image, dpi: int, languages: tuple[str, ...], may_be_inverted: bool
) -> Recognition:
    """Run OCR on `image`. With `may_be_inverted`, each uncertain line is read again as white on black."""
    api = _load_models(data_directory, languages)
    api.SetVariable("user_defined_dpi", str(dpi))
    api.SetVariable("invert_threshold", str(_INVERT_THRESHOLD * may_be_inverted))
    # Only ProcessPages writes a complete PDF, and it needs a path. A kill leaves no unlinked file behind.
    with tempfile.TemporaryFile() as file, tempfile.TemporaryDirectory(prefix="blobproc-ocr-") as directory:
        image.save(file, "BMP")  # Leptonica reads PPM one byte at a time.
        file.seek(0)
        stem = Path(directory, "page")
        if not api.ProcessPages(str(stem), f"/dev/fd/{file.fileno()}"):
            raise RuntimeError(f"no result for an image of {image.width} by {image.height} pixels")
        text_layer = stem.with_suffix(".pdf").read_bytes()
    return Recognition(api.GetUTF8Text(), *_parse_word_statistics(api.GetTSVText(0)), text_layer)


def detect_orientation(data_directory: str, image: Image.Image, dpi: int) -> Orientation | None:
    """Return the rotation and script, or None if there is too little text."""
    api = _load_models(data_directory, ("osd",))
    api.SetImageBytes(image.tobytes(), image.width, image.height, 1, image.width)
    api.SetSourceResolution(dpi)
    if not (result := api.DetectOrientationScript()):
        return None
    return Orientation(
        -int(result["orient_deg"]) % 360,
        str(result["script_name"]),
        float(result["script_conf"]) >= _MIN_SCRIPT_CONFIDENCE,
    )


@lru_cache(maxsize=3)
def _load_models(data_directory: str, languages: tuple[str, ...]) -> tesserocr.PyTessBaseAPI:
    with suppress(RuntimeError):
        api = tesserocr.PyTessBaseAPI(path=data_directory, lang="+".join(languages), variables=_VARIABLES)
        # A language that fails to load is only a warning while another one loads.
        if set(languages) <= set(api.GetLoadedLanguages()):
            return api
    raise Outage(f"Tesseract cannot load {'+'.join(languages)} from {data_directory}: reinstall that data")


def _parse_word_statistics(tsv: str) -> tuple[float, bool]:
    """Return the mean confidence and whether the text is upright.

    Each TSV row ends with the width, height, confidence and text of a word.
    """
    rows = (row.split("\t")[8:] for row in tsv.split("\n")[1:])
    words = [
        (int(row[0]), int(row[1]), float(row[2]), len(row[3]))
        for row in rows
        if len(row) == 4 and row[3].strip()
    ]
    character_count = sum(length for *_, length in words)
    confidence = sum(score * length for *_, score, length in words) / max(character_count, 1)
    return confidence, sum(width - height for width, height, *_ in words) >= 0


def serve_calls() -> None:
    """Reply to each call with its result or its exception, until the parent closes the connection."""
    connection = Connection(int(sys.argv[1]))
    with suppress(EOFError, ConnectionError):
        while True:
            function = connection.recv()
            try:
                result = function()
            except Exception as error:
                result = error
            connection.send(result)
