"""Reads the page images of one document, and finds their rotation and languages."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from pydantic import ConfigDict, TypeAdapter, ValidationError

from blobproc_assets.derive import tesseract
from blobproc_assets.derive.content import Content, DocumentError
from blobproc_assets.derive.language import detect_language
from blobproc_assets.derive.misread_bullets import restore_bullets
from blobproc_assets.derive.ocr import engine
from blobproc_assets.derive.ocr.engine import Recognition
from blobproc_assets.derive.ocr.engine_process import call_engine, kill_idle_engines
from blobproc_assets.derive.ocr.idle_cores import map_on_idle_cores
from blobproc_assets.derive.ocr.images import PageImage, has_dark_area, prepare_image
from blobproc_assets.derive.ocr.languages import LANGUAGE_BY_ISO_CODE, LANGUAGE_BY_SCRIPT
from blobproc_assets.derive.request import DeriveRequest
from blobproc_assets.derive.text_normalization import normalize_text
from blobproc_assets.errors import Outage
from blobproc_assets.models import Flag
from blobproc_assets.settings.host_resources import OCR_ENGINE_BYTES

_MIN_CONFIDENCE = 65  # Upright print scores over 80; text upside down or in another script, under 50.
_CHECKPOINT = TypeAdapter(
    tuple[str, float, bool, bytes], config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
)


@dataclass(frozen=True, slots=True)
class OcrPage:
    text: str
    text_layer: bytes
    """A one-page PDF with only the invisible, positioned text."""
    rotation: int
    """The clockwise rotation in degrees that was applied before recognition."""
    is_confident: bool


@dataclass(frozen=True, slots=True)
class _OcrConfig:
    languages: tuple[str, ...]
    rotation: int = 0


@dataclass(frozen=True, slots=True)
class _Reading:
    recognition: Recognition
    config: _OcrConfig
    missing_script: str = ""


class OcrReader:
    """Each page is first tried with the rotation and languages of the last acceptable result.

    So orientation and script detection run only after a poor result.
    """

    def __init__(self, request: DeriveRequest) -> None:
        assert request.ocr
        if missing_dependency := tesseract.find_missing_dependency(request.ocr):
            raise Outage(missing_dependency)
        self._settings, self._checkpoints = request.ocr, request.checkpoints
        self._data = tesseract.find_language_data()
        self._max_threads = max(
            min(request.ocr.workers, request.limits.document_memory // OCR_ENGINE_BYTES), 1
        )
        self._config = _OcrConfig(request.ocr.languages)
        self._languages_used = dict.fromkeys(request.ocr.languages)
        self._missing_scripts: dict[str, None] = {}

    def read_pages[K](
        self, pages: Iterable[tuple[K, PageImage]]
    ) -> Iterator[tuple[K, OcrPage | DocumentError]]:
        """Yield each key of `pages` in order, with the page's result or the reason why Tesseract failed."""

        def read_ahead(
            item: tuple[K, PageImage],
        ) -> tuple[K, PageImage, _OcrConfig, _Reading | DocumentError]:
            config = self._config
            return *item, config, self._try_read_page(item[1], config)

        try:
            for key, page, config, reading in map_on_idle_cores(read_ahead, pages, self._max_threads):
                if config != self._config:  # The result must not depend on the number of idle cores.
                    reading = self._try_read_page(page, self._config)
                yield key, reading if isinstance(reading, DocumentError) else self._accept_reading(reading)
        finally:
            kill_idle_engines(retained_count=1)

    def annotate_content(self, content: Content) -> Content:
        """Return `content` with the OCR flag, the producer, and a warning for each missing script."""
        warnings = tuple(
            f"OCR cannot read {script} script: install Tesseract's {LANGUAGE_BY_SCRIPT[script]}"
            for script in self._missing_scripts
        )
        return replace(
            content,
            flags=content.flags | {Flag.OCR} | ({Flag.GARBLED} if warnings else set()),
            warnings=content.warnings + warnings,
            tools=(tesseract.format_producer(self._languages_used),),
        )

    def _accept_reading(self, reading: _Reading) -> OcrPage:
        recognition, config = reading.recognition, reading.config
        if _is_acceptable(recognition):
            self._config = config
        self._languages_used |= dict.fromkeys(config.languages)
        if reading.missing_script:
            self._missing_scripts[reading.missing_script] = None
        is_confident = recognition.confidence >= _MIN_CONFIDENCE
        text = restore_bullets(normalize_text(recognition.text))
        return OcrPage(text, recognition.text_layer, config.rotation, is_confident)

    def _try_read_page(self, page: PageImage, config: _OcrConfig) -> _Reading | DocumentError:
        try:
            return self._read_page(page, config)
        except DocumentError as error:
            return DocumentError(error.status, error.reason)  # The traceback would retain the image.

    def _read_page(self, page: PageImage, config: _OcrConfig) -> _Reading:
        best = self._recognize_text(page, config)
        fallback_configs, missing_script = self._list_fallback_configs(page, config, best)
        for fallback_config in fallback_configs:
            fallback = self._recognize_text(page, fallback_config)
            if (_is_acceptable(fallback), fallback.confidence) > (_is_acceptable(best), best.confidence):
                config, best = fallback_config, fallback
            if _is_acceptable(best):
                break
        if code := self._detect_additional_language(best.text, config):
            config = replace(config, languages=(code, *self._settings.languages))
            best = self._recognize_text(page, config)
        return _Reading(best, config, missing_script)

    def _recognize_text(self, page: PageImage, config: _OcrConfig) -> Recognition:
        page = prepare_image(page, config.rotation)
        digest = hashlib.sha1(page.image.tobytes(), usedforsecurity=False)
        digest.update(f"{page.image.size} {page.dpi} {tesseract.format_producer(config.languages)}".encode())
        try:
            return Recognition(*_CHECKPOINT.validate_json(self._checkpoints.load(digest.hexdigest())))
        except ValidationError:  # absent or damaged
            function = partial(
                engine.recognize_text, self._data.directory, *page, config.languages, has_dark_area(page)
            )
        result = call_engine(function, self._settings.page_timeout)
        fields = result.text, result.confidence, result.is_upright, result.text_layer
        self._checkpoints.save(digest.hexdigest(), _CHECKPOINT.dump_json(fields))
        return result

    def _list_fallback_configs(
        self, page: PageImage, config: _OcrConfig, first_result: Recognition
    ) -> tuple[list[_OcrConfig], str]:
        """Return the configurations to try after `first_result`, and the page's script if it has no data."""
        if _is_acceptable(first_result) or not first_result.text.strip():
            return [], ""
        if first_result.confidence >= _MIN_CONFIDENCE:  # Tesseract reads top-to-bottom lines as they are.
            return [replace(config, rotation=(config.rotation + 270) % 360)], ""
        if not (orientation := self._detect_orientation(page)):
            turn_degrees = 180 if first_result.is_upright else 90
            return [replace(config, rotation=(config.rotation + turn_degrees) % 360)], ""
        configs = [replace(config, rotation=orientation.rotation)] * (orientation.rotation != config.rotation)
        code = LANGUAGE_BY_SCRIPT.get(orientation.script, "")
        if not code and config.languages != self._settings.languages:
            configs.append(_OcrConfig(self._settings.languages, orientation.rotation))
        elif code and code not in config.languages and self._settings.detect_language:
            if code in self._data.languages:
                configs.append(_OcrConfig((code, *self._settings.languages), orientation.rotation))
            elif orientation.is_script_certain:
                return configs, orientation.script
        return configs, ""

    def _detect_orientation(self, page: PageImage) -> engine.Orientation | None:
        if "osd" not in self._data.languages:
            return None
        function = partial(engine.detect_orientation, self._data.directory, *page)
        return call_engine(function, self._settings.page_timeout)

    def _detect_additional_language(self, text: str, config: _OcrConfig) -> str:
        """The English model reads French well enough to detect the language, but drops the accents."""
        if not self._settings.detect_language:
            return ""
        code = LANGUAGE_BY_ISO_CODE.get(detect_language(normalize_text(text)), "")
        return code if code in self._data.languages and code not in config.languages else ""


def _is_acceptable(result: Recognition) -> bool:
    return result.is_upright and result.confidence >= _MIN_CONFIDENCE
