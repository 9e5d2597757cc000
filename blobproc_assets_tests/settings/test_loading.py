import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blobproc_assets.errors import SettingError
from blobproc_assets.settings.field_types import Seconds
from blobproc_assets.settings.keys import KEYS
from blobproc_assets.settings.loading import load_settings, to_environment


@pytest.mark.parametrize(
    ("raw_value", "seconds", "printed"),
    [
        ("300ms", 0.3, "300ms"),
        ("1.5h", 5400, "1h30m0s"),
        ("2h45m", 9900, "2h45m0s"),
        ("0", 0, "0s"),
        ("5m", 300, "5m0s"),
    ],
)
def test_duration_is_parsed_and_printed_in_go_syntax(raw_value, seconds, printed):
    assert Seconds.parse(raw_value) == pytest.approx(seconds)
    assert str(Seconds.parse(raw_value)) == printed


@pytest.mark.parametrize("raw_value", ["30", "1d", "5 m", "", "s", "-5s"])
def test_invalid_duration_is_refused(raw_value):
    with pytest.raises(ValueError, match="with a unit"):
        Seconds.parse(raw_value)


@given(st.integers(0, 10**9))
def test_printed_duration_round_trips(milliseconds):
    assert Seconds.parse(str(Seconds(milliseconds / 1000))) == pytest.approx(milliseconds / 1000)


def test_precedence_is_flag_then_variable_then_file(tmp_path, monkeypatch):
    file = tmp_path / "blobproc.yaml"
    file.write_text("timeout: 1m\nprocessing:\n  workers: 7\ns3:\n  default_bucket: from-file\n")
    monkeypatch.setenv("BLOBPROC_PROCESSING_WORKERS", "8")
    monkeypatch.setenv("BLOBPROC_TIMEOUT", "2m")
    settings = load_settings({"timeout": "3m"}, file)
    assert settings.timeout == 180
    assert settings.processing.workers == 8
    assert settings.s3.default_bucket == "from-file"


def test_file_is_found_in_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "blobproc.yml").write_bytes(
        b"\xef\xbb\xbfGROBID:\r\n  Host: [http://a:8070, http://b:8070]\r\n"
    )
    monkeypatch.delenv("BLOBPROC_CONFIG")
    monkeypatch.chdir(tmp_path)
    assert load_settings().grobid.host == ("http://a:8070", "http://b:8070")


def test_numeric_secret_stays_a_string(tmp_path):
    (file := tmp_path / "f.yaml").write_text("s3:\n  access_key: 0123\n  secret_key: 1e3\n")
    s3 = load_settings(file=file).s3
    assert s3.access_key.get_secret_value() == "0123"
    assert s3.secret_key.get_secret_value() == "1e3"


def test_invalid_value_error_names_its_origin(monkeypatch):
    monkeypatch.setenv("BLOBPROC_SERVER_TIMEOUT", "30")
    with pytest.raises(SettingError, match=r"BLOBPROC_SERVER_TIMEOUT: expected a duration with a unit"):
        load_settings()


def test_unknown_key_logs_a_suggestion(tmp_path, caplog):
    (file := tmp_path / "f.yaml").write_text("s3:\n  endpiont: localhost:9000\n")
    load_settings(file=file)
    assert "did you mean s3.endpoint?" in caplog.text


def test_malformed_file_is_refused_without_quoting_it(tmp_path):
    (file := tmp_path / "f.yaml").write_text("s3:\n  secret_key: hunter2: x\n")
    with pytest.raises(SettingError, match="line 2") as error_info:
        load_settings(file=file)
    assert "hunter2" not in str(error_info.value)


def test_duplicate_sections_are_merged(tmp_path):
    (file := tmp_path / "a.yaml").write_text("server:\n  token: abc\ns3:\nserver:\n  addr: :9000\n")
    server = load_settings(file=file).server
    assert server.token.get_secret_value() == "abc"
    assert server.addr == "0.0.0.0:9000"


@pytest.mark.parametrize("raw_value", ["!hunter2", "&hunter2", "*hunter2", "hunter2\n  token: other"])
def test_invalid_token_is_refused_without_quoting_it(tmp_path, raw_value):
    (file := tmp_path / "a.yaml").write_text(f"server:\n  token: {raw_value}\n")
    with pytest.raises(SettingError, match=r"line [23]") as error_info:
        load_settings(file=file)
    assert "hunter2" not in str(error_info.value)


def test_recursive_yaml_alias_is_refused(tmp_path):
    (file := tmp_path / "a.yaml").write_text("s3: &a\n  more: *a\n")
    with pytest.raises(SettingError, match="not valid YAML"):
        load_settings(file=file)


def test_data_directory_inside_the_spool_is_refused(tmp_path):
    with pytest.raises(SettingError, match="is inside the spool"):
        load_settings({"spool_dir": tmp_path, "data_dir": tmp_path / "data"})


def test_environment_reproduces_the_settings(tmp_path):
    flags = {
        "data_dir": tmp_path,
        "grobid.host": ["http://a", "http://b"],
        "timeout": "1.5s",
        "ocr.enabled": False,
    }
    settings = load_settings(flags | {"s3.access_key": "key", "s3.secret_key": "secret"})
    os.environ.update(to_environment(settings))
    assert load_settings() == settings


def test_flag_and_variable_names_are_unique():
    names = [name for key in KEYS.values() for name in (*key.flags, key.variable)]
    assert len(names) == len(set(names))


@pytest.mark.parametrize("file_name", ["blobproc.toml", "blobproc.json", "blobproc.ini"])
def test_non_yaml_file_of_go_blobproc_is_refused_until_converted(tmp_path, monkeypatch, file_name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BLOBPROC_CONFIG")
    (tmp_path / file_name).touch()
    with pytest.raises(SettingError, match=f"{file_name}: only YAML is supported"):
        load_settings()
    (tmp_path / "blobproc.yaml").write_text("timeout: 7s\n")
    assert load_settings().timeout == 7
