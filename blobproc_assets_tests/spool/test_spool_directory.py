import pytest

from blobproc_assets.errors import SettingError
from blobproc_assets.spool.files import Spool
from blobproc_assets_tests.support.warc_builder import write_file

SHARDED_NAME = "aa/f4/c61ddcc5e8a2dabede0f3b482cd9aea9434d"


def create_files(directory, names):
    for name in names:
        write_file(directory / name, "hello")


@pytest.mark.parametrize(
    "names",
    [
        ["thesis.pdf"],
        [".env"],
        [".git/HEAD"],
        ["01/02/scan.pdf"],
        ["aa/f4c61ddcc5e8a2dabede0f3b482cd9aea9434d"],
        [SHARDED_NAME, "notes/todo.txt"],
    ],
)
def test_directory_with_other_files_is_refused_unchanged(tmp_path, names):
    create_files(tmp_path, names)
    paths_before = set(tmp_path.rglob("*"))
    with pytest.raises(SettingError, match="is not a spool"):
        Spool(tmp_path).create()
    assert set(tmp_path.rglob("*")) == paths_before


@pytest.mark.parametrize(
    ("names", "expected_names"),
    [
        ([".gitkeep"], []),
        ([SHARDED_NAME, ".DS_Store"], [SHARDED_NAME]),
        ([".blobproc/receipts/1-1.jsonl", SHARDED_NAME, "dropped.pdf"], [SHARDED_NAME, "dropped.pdf"]),
    ],
    ids=["empty", "go-layout", "existing-spool"],
)
def test_empty_directory_go_layout_or_existing_spool_opens(tmp_path, names, expected_names):
    create_files(tmp_path, names)
    (tmp_path / "lost+found").mkdir()
    (tmp_path / "0b/11").mkdir(parents=True)  # the Go blobproc leaves emptied shards
    spool = Spool(tmp_path)
    spool.create()
    assert [file.name for file in spool.walk()] == expected_names


def test_run_refuses_a_user_directory_as_spool(blobproc, tmp_path):
    create_files(tmp_path / "mine", ["thesis.pdf", ".env"])
    result = blobproc("run", "--spool-dir", tmp_path / "mine", "--settle", "0", code=1)
    assert f"blobproc run {tmp_path / 'mine'}" in result.stderr
    assert sorted(path.name for path in (tmp_path / "mine").iterdir()) == [".env", "thesis.pdf"]
