import pytest

from blobproc_assets.models import Asset
from blobproc_assets_tests.support.pdf_builder import derive_json


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The tide—and the wind—turned.", 4),
        ("a \t low\n\ntide é", 4),
        ("\n  a low tide  \n", 3),
        ("河流把泥沙带到海里。", 9),
        ("河流，泥沙。\n海", 5),
        ("川はデータを運ぶ。", 8),
        ("用PDF格式 and more", 6),
        ("강은 모래를 바다로 나른다", 4),
    ],
)
def test_word_count_includes_each_chinese_or_japanese_character(text, expected):
    assert derive_json(text.encode(), Asset.METADATA, declared_type="text/plain")["words"] == expected
