import hashlib
import re
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest

from pemlife.core import InputError
from pemlife.logs import registry


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder served on this machine, which the registry's only data set, "demo", points at."""
    folder = tmp_path / "served"
    folder.mkdir()
    (folder / "log.csv").write_text("a log")
    with zipfile.ZipFile(folder / "all.zip", "w") as archive:
        archive.writestr("FC1/part1.csv", "a part")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        files = {
            path: {
                "address": f"http://127.0.0.1:{server.server_port}/{name}",
                "sha256": sha256(folder / name),
            }
            for path, name in {"raw/log.csv": "log.csv", "all.zip": "all.zip"}.items()
        }
        monkeypatch.setattr(registry, "data_sets", lambda: {"demo": registry.DataSet("", "", "", files)})
        monkeypatch.setenv("PEMLIFE_DATA", str(tmp_path / "data"))
        monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def test_fetch_downloads_once_and_unpacks(served, tmp_path):
    folder = registry.fetch("demo")
    assert (folder / "raw/log.csv").read_text() == "a log"
    assert (tmp_path / "data/demo/FC1/part1.csv").read_text() == "a part"
    (served / "log.csv").unlink()
    assert registry.fetch("demo") == folder


def test_a_set_counts_as_fetched_only_with_all_its_files(served, tmp_path):
    archive = (served / "all.zip").rename(served / "away")
    with pytest.raises(InputError, match="fetch again"):
        registry.fetch("demo")
    assert (tmp_path / "data/demo/raw/log.csv").exists() and not registry.is_fetched("demo")
    archive.rename(served / "all.zip")
    folder = registry.fetch("demo")
    assert registry.is_fetched("demo")
    (folder / "FC1/part1.csv").unlink()
    assert not registry.is_fetched("demo")
    registry.fetch("demo")
    assert registry.is_fetched("demo")


def test_a_download_that_fails_twice_is_tried_again(served, monkeypatch):
    answers, serve = [503, 503], SimpleHTTPRequestHandler.do_GET

    def flaky(handler):
        handler.send_error(answers.pop()) if answers else serve(handler)

    monkeypatch.setattr(SimpleHTTPRequestHandler, "do_GET", flaky)
    assert (registry.fetch("demo") / "raw/log.csv").read_text() == "a log"
    assert not answers


def test_other_bytes_are_not_kept(served, tmp_path):
    (served / "log.csv").write_text("changed")
    with pytest.raises(InputError, match="hash"):
        registry.fetch("demo")
    assert not list((tmp_path / "data/demo/raw").iterdir())


def test_a_dead_address_and_an_unknown_name_are_named(served):
    (served / "log.csv").unlink()
    with pytest.raises(InputError, match=r"log\.csv.*404"):
        registry.fetch("demo")
    with pytest.raises(InputError, match="registry has demo"):
        registry.fetch("other")


def test_every_entry_is_complete():
    for entry in registry.data_sets().values():
        assert entry.licence and entry.citation and entry.files
        for file in entry.files.values():
            assert file["address"].startswith("https://") and re.fullmatch("[0-9a-f]{64}", file["sha256"])


@pytest.mark.parametrize("name", ["phm2014", "fcdlc", "greenlight", "stacks", "zsw", "exports"])
def test_hashes_are_those_of_the_real_files(real, name):
    for path, file in registry.data_sets()[name].files.items():
        assert sha256(real(f"{name}/{path}")) == file["sha256"]
