"""Compare the CPU time and word recall of OCR with the `tesseract` command at 300 dpi, on generated pages.

    python -m benchmarks.ocr --pages 6

Requires Tesseract's data for English, French and Simplified Chinese. Rendering counts only on our side.
"""

import io
import os
import random
import re
import time
from collections import Counter
from itertools import batched
from pydoc_data.topics import topics

import psutil
import pymupdf
from PIL import Image, ImageFilter

from benchmarks import harness
from blobproc_assets.settings.derive import OcrSettings
from blobproc_assets_tests.support.pdf_builder import extract_text, format_unicode_map
from blobproc_assets_tests.support.process_tree import measure_tree_cpu_s

ENGLISH = re.findall(r"[A-Za-z]+[.,]? ", " ".join(topics.values()))  # the Python language reference
FRENCH = re.findall(
    r"\S+ ",
    "Le gardien du phare écrivait chaque matin la hauteur de la mer, la direction du vent et la température "
    "de l'air. Ses cahiers, conservés à côté de la fenêtre, sont déjà devenus une très grande série où les "
    "élèves étudient les tempêtes, les marées et la durée des hivers dans les îles éloignées. ",
)
CHINESE = re.findall(
    r"\S+",
    "灯塔 管理员 每天 早晨 记录 海面 高度， 风向 以及 空气 温度。 这些 资料 保存 多年， 现在 帮助 研究 人员 "
    "了解 北方 岛屿 气候 变化， 分析 风暴 持续 时间 和 发生 次数。 学校 学生 也 通过 图书馆 阅读 历史 档案。",
)
# words, font, font size, Tesseract's language, whether the page is degraded like a scan
KINDS = {
    "clean": (ENGLISH, "tiro", 10, "eng", False),
    "scan": (ENGLISH, "tiro", 10, "eng", True),
    "small_print": (ENGLISH, "helv", 6, "eng", True),
    "french": (FRENCH, "tiro", 10, "fra", True),
    "chinese": (CHINESE, "china-s", 10.5, "chi_sim", True),
}


def build_text_pdf(words, font, font_size, page_count):
    rng, document = random.Random(1), pymupdf.open()
    for _ in range(page_count):
        phrases = (words[(start := rng.randrange(len(words))) : start + 12] for _ in range(56))
        page = document.new_page()
        text = "\n\n".join("".join(map("".join, paragraph)) for paragraph in batched(phrases, 8))
        box = pymupdf.Rect(72, 72, page.rect.width - 72, page.rect.height - 72)
        if page.insert_textbox(box, text, fontname=font, fontsize=font_size, lineheight=1.3) < 0:
            raise SystemExit(f"{len(text)} characters do not fit on a page at size {font_size}")
    return document


def render_page(page, is_degraded):
    """Return `page` as a JPEG of 300 dpi, which is skewed, blurred and noisy if `is_degraded`."""
    rng, image = random.Random(page.number), page.get_pixmap(dpi=300, colorspace="gray").pil_image()
    if is_degraded:
        image = image.rotate(rng.uniform(-0.8, 0.8), Image.Resampling.BILINEAR, fillcolor=255)
        noise = Image.frombytes("L", image.size, rng.randbytes(image.width * image.height))
        image = Image.blend(image.filter(ImageFilter.GaussianBlur(0.8)), noise, 0.1)
    image.save(jpeg := io.BytesIO(), "JPEG", quality=60)
    return jpeg.getvalue()


def build_scan(images):
    document = pymupdf.open()
    for image in images:
        page = document.new_page()
        page.insert_image(page.rect, stream=image)
    return document.tobytes()


def garble_fonts(original):
    """Return `original` with every character mapped to a private-use code point."""
    document = pymupdf.open(stream=original.tobytes())
    document.update_object(map_xref := document.get_new_xref(), "<<>>")
    _, unicode_map = format_unicode_map({code: chr(0xE000 + code) for code in range(32, 127)})
    document.update_stream(map_xref, unicode_map.encode())
    for font_xref in {font[0] for page in document for font in page.get_fonts()}:
        document.xref_set_key(font_xref, "ToUnicode", f"{map_xref} 0 R")
    return document.tobytes()


def compute_word_recall(expected_text, actual_text):
    """Each Chinese character counts as a word."""
    expected, actual = (
        Counter(re.findall(r"[\u4e00-\u9fff]|[a-zà-ÿ]+", text.lower()))
        for text in (expected_text, actual_text)
    )
    return round(1 - (expected - actual).total() / expected.total(), 4)


def measure_ocr(pdf, expected_text, **settings):
    start_cpu_s, start_time = measure_tree_cpu_s(psutil.Process()), time.perf_counter()
    text = extract_text(pdf, ocr=OcrSettings(**settings))
    return {
        "cpu_s": round(measure_tree_cpu_s(psutil.Process()) - start_cpu_s, 2),
        "wall_s": round(time.perf_counter() - start_time, 2),
        "word_recall": compute_word_recall(expected_text, text),
    }


def measure_tesseract(images, expected_text, language):
    cpu_s, text = 0, ""
    with harness.create_scratch_directory() as directory:
        for image in images:
            (path := directory / "page.jpg").write_bytes(image)
            options = ["-l", language, "--dpi", 300, "quiet"]
            cpu_s += harness.time_command(["tesseract", path, directory / "page", *options])[1]
            text += (directory / "page.txt").read_text()
    return {"cpu_s": round(cpu_s, 2), "word_recall": compute_word_recall(expected_text, text)}


def main():
    options = harness.parse_options(__doc__, pages=6)
    os.environ["OMP_THREAD_LIMIT"] = "1"  # the command's least CPU time
    report = {"page_count": options.pages, "core_count": os.process_cpu_count()}
    for kind, (words, font, font_size, language, is_degraded) in KINDS.items():
        original = build_text_pdf(words, font, font_size, options.pages)
        expected_text = "".join(page.get_text() for page in original)
        images = [render_page(page, is_degraded) for page in original]
        peer = measure_tesseract(images, expected_text, language)
        ours = measure_ocr(build_scan(images), expected_text, languages=(language,), workers=1)
        report[kind] = {
            "blobproc": ours,
            "tesseract": peer,
            "speedup": round(peer["cpu_s"] / ours["cpu_s"], 2),
        }
        if kind == "clean":
            garbled = measure_ocr(garble_fonts(original), expected_text, workers=1)
            report["garbled"] = garbled | {"cpu_ratio": round(garbled["cpu_s"] / ours["cpu_s"], 2)}
            parallel = measure_ocr(build_scan(images), expected_text)
            report["all_cores"] = parallel | {"speedup": round(ours["wall_s"] / parallel["wall_s"], 2)}
    harness.print_report(report)


if __name__ == "__main__":
    main()
