import pytest

from tymbal.app.jobs import Jobs
from tymbal.app.looking import look
from tymbal.app.project import Project
from tymbal.app.server import make_app
from tymbal.synthetic import write_soundscape


@pytest.fixture
def season(tmp_path):
    """Two sites whose recordings have the same name, with a call every 4 s."""
    for site, seed in {"north": 1, "south": 2}.items():
        write_soundscape(tmp_path / "season" / site / "20260501_050000.wav", seed, 12)
    return tmp_path / "season"


@pytest.fixture
def project(tmp_path, season):
    project = Project(tmp_path / "project")
    project.add("recordings", season)
    look(project)
    return project


@pytest.fixture
def no_processes(monkeypatch):
    """Jobs are listed, and never run."""
    monkeypatch.setattr(Jobs, "_spawn", lambda self, id: None)


@pytest.fixture
def client(project, tmp_path, no_processes):
    """`client.root` is the project's address."""
    client = make_app(tmp_path / "home", project.folder).test_client()
    client.root = client.get("/").location.removesuffix("start")
    return client
