import os

import pytest

from blobproc_assets.ingest.directory_walker import walk_directory
from blobproc_assets_tests.support.warc_builder import write_file


@pytest.mark.parametrize(
    ("follow_file_links", "expected_names"),
    [(True, ["a.pdf", "link.pdf", "sub/b.pdf"]), (False, ["a.pdf", "sub/b.pdf"])],
)
def test_walk_yields_only_visible_regular_files(tmp_path, follow_file_links, expected_names):
    for name in ("a.pdf", "sub/b.pdf", ".env", ".git/HEAD", "data/catalog.db"):
        write_file(tmp_path / name, "content")
    for name, target in {"link.pdf": "a.pdf", "linked": "sub", "broken": "missing", "loop": "loop"}.items():
        (tmp_path / name).symlink_to(target)
    os.mkfifo(tmp_path / "pipe")
    entries = walk_directory(tmp_path, [tmp_path / "data"], follow_file_links=follow_file_links)
    assert [str(path.relative_to(tmp_path)) for path, _ in entries] == expected_names


def test_unreadable_directory_is_yielded_with_its_error(tmp_path):
    [(path, error)] = walk_directory(tmp_path / "missing", [])
    assert path == tmp_path / "missing"
    assert isinstance(error, FileNotFoundError)
