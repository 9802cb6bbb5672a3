"""An output that another program has open, as Excel does on Windows, costs no work."""

import errno
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from beeps import beep_model, write_beeps

from tymbal._common import files
from tymbal._common.errors import TymbalError
from tymbal._common.outputs import Outputs


@pytest.fixture
def opened(monkeypatch):
    """Holds a file open. On other systems than Windows, its refusal to move or replace such a file is imitated."""
    monkeypatch.setattr(files, "_WAITS_S", (0,))
    replace = Path.replace

    @contextmanager
    def hold(held):
        def refusing(path, target):
            if held in (path, target):
                raise PermissionError(errno.EACCES, "Access is denied")
            return replace(path, target)

        with held.open("rb"), monkeypatch.context() as patch:
            if sys.platform != "win32":
                patch.setattr(Path, "replace", refusing)
            yield

    return hold


def tables(folder):
    return {path.name: path.read_text() for path in folder.glob("*.csv")}


def test_it_is_named_before_any_work(cli, opened, tmp_path, monkeypatch):
    beep_model().save(tmp_path / "m.tymbal")
    arguments = "predict", tmp_path / "m.tymbal", write_beeps(tmp_path / "a.wav"), "-o", tmp_path / "out.csv"
    assert cli(*arguments).status == 0
    monkeypatch.delattr("tymbal.nets.runtime.run")
    with opened(tmp_path / "out.csv"):
        done = cli(*arguments)
    assert done.status == 2 and "such as Excel, has it open. Close it" in done.err


def test_if_it_was_opened_during_the_work_the_result_lies_beside_it(opened, tmp_path):
    (tmp_path / "a.csv").write_text("old")
    (tmp_path / "a.new.csv").write_text("mine")
    refused = pytest.raises(TymbalError, match=r"the result is in a\.new2\.csv")
    with opened(tmp_path / "a.csv"), refused, files.replacing(tmp_path / "a.csv") as draft:
        draft.write_text("new")
    assert tables(tmp_path) == {"a.csv": "old", "a.new.csv": "mine", "a.new2.csv": "new"}


def test_a_virus_scanners_brief_hold_is_waited_for(opened, tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("old")
    (scanner := opened(tmp_path / "a.csv")).__enter__()
    monkeypatch.setattr(files.time, "sleep", lambda _: scanner.__exit__(None, None, None))
    with files.replacing(tmp_path / "a.csv") as draft:
        draft.write_text("new")
    assert tables(tmp_path) == {"a.csv": "new"}


def test_a_folder_of_results_is_finished_and_later_put_right(opened, tmp_path, caplog):
    def write(text, *names):
        with Outputs(tmp_path) as outputs:
            for name in names:
                outputs.write(name, lambda draft: draft.write_text(text), source=text)
            outputs.remove_others()
        return tables(tmp_path)

    write("old", "a.csv", "b.csv", "unwanted.csv")
    with opened(tmp_path / "a.csv"):
        assert write("new", "a.csv", "b.csv") == {"a.csv": "old", "a.new.csv": "new", "b.csv": "new"}
    assert "could not renew a.csv" in caplog.text and "results are in a.new.csv" in caplog.text
    assert write("new", "a.csv", "b.csv") == {"a.csv": "new", "b.csv": "new"}
