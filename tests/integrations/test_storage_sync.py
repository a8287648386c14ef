import pytest

from pipeline import files, lease
from pipeline.errors import UserError
from pipeline.integrations.storage_sync import download, upload


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "BEAT_SECONDS", 0.25)
    for name in ("data/x/a", "data/x/inner/b", "data/x/manifest.json"):
        files.write_bytes(tmp_path / "ours" / name, name.encode())
    return tmp_path / "ours", tmp_path / "storage"


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def test_only_what_differs_is_sent_and_only_our_own_files_are_deleted(folders, tmp_path):
    ours, storage = folders
    files.write_bytes(storage / "data/x/foreign", b"someone's")
    upload(str(ours), str(storage), "data/x")
    untouched = (storage / "data/x/manifest.json").stat().st_ino
    (ours / "data/x/a").write_text("new")
    (ours / "data/x/inner/b").rename(ours / "data/x/c")
    upload(str(ours), str(storage), "data/x")
    assert (storage / "data/x/manifest.json").stat().st_ino == untouched
    assert files.file_names(storage / "data/x") == ["a", "c", "foreign", "manifest.json"]
    assert not files.file_names(storage / "data/x/inner")

    (storage / "data/x/c").unlink()
    upload(str(ours), str(storage), "data/x")
    download(str(storage), str(tmp_path / "back"), "data/x")
    assert contents(tmp_path / "back") == contents(ours)


def test_a_file_that_changed_in_the_storage_is_not_fetched(folders, tmp_path):
    ours, storage = folders
    upload(str(ours), str(storage), "data/x/a")
    (storage / "data/x/a").write_text("other")
    with pytest.raises(UserError, match="data/x/a is not what its stage wrote"):
        download(str(storage), str(tmp_path / "back"), "data/x/a")
