from pathlib import Path

import pytest

from tuyere_warehouse.paths import write_atomically


@pytest.fixture
def lock_target(monkeypatch):
    """Make `Path.replace` fail `failure_count` times, as on Windows while the target is open."""

    def patch_replace(failure_count):
        replace, failures = Path.replace, iter(range(failure_count))

        def fail_or_replace(source, target):
            if next(failures, None) is not None:
                raise PermissionError(13, "Access is denied")
            return replace(source, target)

        monkeypatch.setattr(Path, "replace", fail_or_replace)

    return patch_replace


def test_write_atomically_retries_while_target_is_open(tmp_path, lock_target):
    lock_target(3)
    with write_atomically(tmp_path / "current") as temporary_path:
        temporary_path.write_text("new")
    assert (tmp_path / "current").read_text() == "new"


def test_write_atomically_times_out_and_keeps_old_file(tmp_path, lock_target, monkeypatch):
    monkeypatch.setattr("tuyere_warehouse.paths.REPLACE_TIMEOUT_SECONDS", 0.1)
    (tmp_path / "current").write_text("old")
    lock_target(1000)
    with pytest.raises(PermissionError), write_atomically(tmp_path / "current") as temporary_path:
        temporary_path.write_text("new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
