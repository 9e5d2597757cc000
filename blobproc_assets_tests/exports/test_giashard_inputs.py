import gzip
import json
import os
import socket
import subprocess
from compression import zstd

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.errors import InputError
from blobproc_assets.exports import output_directory
from blobproc_assets.exports.giashard import inputs
from blobproc_assets.exports.giashard.batches import Sharding
from blobproc_assets.exports.giashard.sharding import Suffixes
from blobproc_assets_tests.support.cli_runner import wait_until

SHARDING = Sharding(Suffixes([]))
GOOGLE = "http://google.com/"


def run_sharding(output_path, *names, is_jsonl=False, sharding=SHARDING, replace=False):
    with output_directory.open_output_directory(output_path, "giashard", replace) as destination:
        return inputs.export_inputs(inputs.Inputs(map(str, names), is_jsonl), destination, sharding)


def read_output(output_path):
    return {
        str(path.relative_to(output_path)): gzip.decompress(path.read_bytes()).decode().split("\n")[:-1]
        for path in output_path.glob("[0-9]*/*/*.gz")
    }


def write_columns(directory, urls, texts=None):
    directory.mkdir(exist_ok=True)
    values = {"url": urls, "mime": ["text/html"] * len(urls), "plain_text": texts or ["QQ=="] * len(urls)}
    for name, lines in values.items():
        (directory / f"{name}.gz").write_bytes(
            b"".join(gzip.compress(f"{line}\n".encode()) for line in lines)
        )
    return directory


def write_jsonl(path, *records):
    lines = [json.dumps(record).encode() + b"\n" for record in records]
    path.write_bytes(b"".join(map(zstd.compress, lines or [b""])))
    return path


def test_jsonl_is_read_from_standard_input(blobproc, tmp_path):
    output_path = tmp_path / "out"
    command = blobproc.build_command("export", "--format", "giashard", "-o", output_path, "-jsonl", "-")

    def export_line(line):
        return subprocess.run(command, input=line.encode(), capture_output=True)

    for _ in range(2):
        assert export_line('{"u":"http://google.com/a","text":"héllo\\nworld","id":"d1"}').returncode == 0
    assert b"--replace" in export_line('{"u":"http://google.com/b","text":"other"}').stderr
    assert read_output(output_path) == {
        "48/1/url.gz": ["http://google.com/a"],
        "48/1/text.gz": ["aMOpbGxvCndvcmxk"],
        "48/1/id.gz": ["d1"],
        "48/1/source.gz": [f"{socket.gethostname()}:-"],
    }


def test_killed_export_leaves_the_output_unchanged(blobproc, tmp_path):
    run_sharding(output_path := tmp_path / "out", directory := write_columns(tmp_path / "a", [GOOGLE]))
    original_output = read_output(output_path)
    command = blobproc.build_command(
        "export", "--format", "giashard", "-o", output_path, "--replace", "--jsonl", "-"
    )
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        line = json.dumps({"u": GOOGLE, "text": "A" * 2**22}).encode() + b"\n"
        process.stdin.writelines([line] * 8)
        wait_until(lambda: list(output_path.rglob("*.draft")))
        process.kill()
    assert read_output(output_path) == original_output
    run_sharding(output_path, directory)
    assert read_output(output_path) == original_output
    assert not list(output_path.rglob("*.draft"))


def test_jsonl_records_without_url_or_text_are_counted(tmp_path):
    records = [{"u": GOOGLE, "text": "A", "x": 1}, {"u": GOOGLE}, {"text": "A"}, {"u": "/a", "text": "A"}]
    counts = run_sharding(tmp_path / "out", write_jsonl(tmp_path / "in.zst", *records), is_jsonl=True)
    assert counts["documents"] == 1
    assert counts["without_url"] == 2
    assert counts["without_text"] == 1
    assert read_output(tmp_path / "out")["48/1/id.gz"] == [""]


def test_sharding_reads_each_input_once_in_row_order(tmp_path):
    output_path, first = (
        tmp_path / "out",
        write_columns(tmp_path / "a", [GOOGLE + "2", "reddit.com", GOOGLE + "1"]),
    )
    run_sharding(output_path, first)
    run_sharding(output_path, first, second := write_columns(tmp_path / "b", [GOOGLE + "3"]), f"{first}/")
    output = read_output(output_path)
    assert output["48/1/url.gz"] == [GOOGLE + "2", GOOGLE + "1", GOOGLE + "3"]
    assert output["249/1/source.gz"] == [f"{socket.gethostname()}:{first}"]
    with pytest.raises(InputError, match="--replace"):
        run_sharding(output_path, second)
    assert read_output(output_path) == output
    run_sharding(output_path, second, replace=True)
    assert [path.name for path in output_path.glob("[!.]*")] == ["48"]


@pytest.mark.parametrize(
    ("sizes", "batches"), [([600, 424, 500], [[600, 424], [500]]), ([2000, 500], [[], [2000], [500]])]
)
def test_batch_ends_before_the_row_that_exceeds_its_size(tmp_path, sizes, batches):
    directory = write_columns(tmp_path / "a", [GOOGLE] * len(sizes), ["A" * size for size in sizes])
    run_sharding(tmp_path / "out", directory, sharding=Sharding(SHARDING.suffixes, batch_mib=1 / 1024))
    output = sorted(item for item in read_output(tmp_path / "out").items() if "plain_text" in item[0])
    assert [list(map(len, lines)) for _, lines in output] == batches


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (zstd.compress(b'{"u":"google.com","text":"A"}\n{"u":\n'), "line 2"),
        (zstd.compress(b'{"u":"google.com","text":"A"}\n' * 50)[:-3], "expected a complete zstd"),
        (b'{"u":"google.com","text":"A"}\n', "expected a complete zstd"),
        (zstd.compress(b'{"url":"google.com","text":"A"}\n'), "`u` and `text`"),
    ],
)
def test_bad_jsonl_leaves_no_output(tmp_path, data, message):
    (path := tmp_path / "in.zst").write_bytes(data)
    with pytest.raises(InputError, match=message):
        run_sharding(tmp_path / "out", path, is_jsonl=True)
    assert not list((tmp_path / "out").iterdir())


def test_columns_of_unequal_length_are_refused(tmp_path):
    directory = write_columns(tmp_path / "a", [GOOGLE] * 2, ["QQ=="])
    with pytest.raises(InputError, match=r"plain_text\.gz ends after 1 lines"):
        run_sharding(tmp_path / "out", directory)


def test_trailing_blank_lines_are_ignored(tmp_path):
    with (write_columns(tmp_path / "a", [GOOGLE]) / "url.gz").open("ab") as urls:
        urls.write(gzip.compress(b"\n  \r\n"))
    counts = run_sharding(tmp_path / "out", tmp_path / "a")
    assert counts["documents"] == 1
    assert counts["without_url"] == 0


def test_input_list_with_bom_and_crlf_is_read_in_the_c_locale(blobproc, tmp_path):
    directories = [write_columns(tmp_path / name, [GOOGLE]) for name in ("crawl 1", "crawl-é")]
    (listing := tmp_path / "list.txt").write_text(
        "".join(f"{directory} \r\n\r\n" for directory in directories), "utf-8-sig"
    )
    os.environ.update(LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    counts = blobproc.run_json(
        "export", "--format", "giashard", "-o", tmp_path / "out", "-l", listing, "--dry-run"
    )
    assert counts["documents"] == 2


@given(st.lists(st.fixed_dictionaries({"u": st.text().map(GOOGLE.__add__), "id": st.text()}), max_size=4))
def test_encoded_values_contain_no_line_breaks(tmp_path_factory, records):
    path = write_jsonl(
        tmp_path_factory.getbasetemp() / "any.zst", *(record | {"text": "A"} for record in records)
    )
    rows = [row for _, row in inputs.Inputs([str(path)], is_jsonl=True).iter_rows(SHARDING, lambda: None)]
    assert len(rows) == len(records)
    assert not any(b"\n" in value or b"\r" in value for row in rows for value in row)
