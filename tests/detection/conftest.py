import os

import pytest
from beeps import beep_model

from tymbal.survey import adding


@pytest.fixture
def model(tmp_path):
    beep_model().save(tmp_path / "beeps.tymbal")
    return tmp_path / "beeps.tymbal"


@pytest.fixture
def scanned(monkeypatch):
    """The names of the files that the model has been run on, or that failed."""
    names, scan = [], adding.scan_recording

    def noting(*arguments):
        recording, heard = scan(*arguments)
        if heard or recording.status == "failed":
            names.append(os.path.basename(recording.path))  # noqa: PTH119
        return recording, heard

    monkeypatch.setattr(adding, "scan_recording", noting)
    return names
