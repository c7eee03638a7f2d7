import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from simulate import writing
from simulate.resuming import check_same_job


@pytest.fixture
def pair(tmp_path):
    paths = tmp_path / "a", tmp_path / "b"
    for path in paths:
        path.write_text("old")
    return paths


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def renew(paths):
    with writing.claim(*paths, overwrite=True):
        for path in paths:
            writing.write(path, b"new")


def test_a_failure_keeps_every_old_file(pair, tmp_path):
    with pytest.raises(KeyboardInterrupt), writing.claim(*pair, overwrite=True):
        writing.write(pair[0], b"new")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": "old", "b": "old"}


@pytest.mark.parametrize("move", range(4))
@pytest.mark.parametrize(("error", "left"), [(OSError, "old"), (KeyboardInterrupt, "new")])
def test_no_move_of_a_commit_can_leave_old_beside_new(
    pair, tmp_path, monkeypatch, move, error, left
):
    replace, moves = Path.replace, iter(range(99))

    def failing(source, target):
        assert len({path.read_text() for path in pair if path.exists()}) <= 1
        if next(moves) == move:
            if error is OSError:
                raise OSError("the drive is gone")
            signal.raise_signal(signal.SIGINT)
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(error):
        renew(pair)
    assert contents(tmp_path) == {"a": left, "b": left}


def test_a_second_job_is_refused_even_with_overwrite(tmp_path):
    with writing.claim(tmp_path / "a"), ThreadPoolExecutor() as other:
        with pytest.raises(OSError, match="another job is writing"):
            other.submit(renew, [tmp_path / "a"]).result()
        writing.write(tmp_path / "a", b"first")
    assert contents(tmp_path) == {"a": "first"}


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    with pytest.raises(FileExistsError), writing.claim(tmp_path / "a"):
        writing.write(tmp_path / "a", b"new")
        (tmp_path / "a").write_text("theirs")
    assert contents(tmp_path) == {"a": "theirs"}


def test_overwriting_keeps_the_mode_and_the_link(pair, tmp_path):
    pair[0].chmod(0o640)
    (link := tmp_path / "link").symlink_to(pair[0])
    renew([link])
    assert link.is_symlink()
    assert (pair[0].read_text(), pair[0].stat().st_mode & 0o777) == ("new", 0o640)


def test_only_ordinary_files_are_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FileExistsError, match="not an ordinary file"):
        renew([tmp_path / "pipe"])


def test_a_job_resumes_only_with_its_own_settings():
    then = {"seed": 0, "inner": {"sizes": [1, 2]}}
    check_same_job("job.h5", then, {"seed": 0, "inner": {"sizes": (1, 2)}, "later": None})
    with pytest.raises(ValueError, match=r"inner/sizes \[1, 2\], not \[1\]"):
        check_same_job("job.h5", then, {"seed": 0, "inner": {"sizes": [1]}})
