"""The first page as a JPEG that fits inside 180 by 300 pixels."""

import io

from blobproc_assets.derive.content import Content
from blobproc_assets.derive.extractors import Extraction
from blobproc_assets.derive.input_document import InputDocument
from blobproc_assets.derive.pdf.session import enable_color_management
from blobproc_assets.models import Figures

MAX_WIDTH, MAX_HEIGHT = 180, 300


def extract_thumbnail(source: InputDocument) -> Extraction:
    pdf = source.pdf
    source.on_progress("thumbnail", 1)
    page = pdf.load_page(0)
    bounds = page.bounds
    with enable_color_management():
        image = page.render(min(MAX_WIDTH / bounds.width, MAX_HEIGHT / bounds.height))
    jpeg = io.BytesIO()
    jpeg.name = "thumbnail.jpg"  # Pillow loads one plugin for a file name, but five for `format`.
    image.save(jpeg, quality=80)
    figures: Figures = {"width": image.width, "height": image.height}
    return Extraction(jpeg.getvalue(), figures, Content(pages=(), flags=pdf.flags))
