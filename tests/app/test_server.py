"""What the app's server answers, and what it refuses."""

import shlex
import shutil
import sys

import pytest
import typer

import tymbal
from tymbal.app import planning
from tymbal.app.listing import Listing
from tymbal.app.looking import look
from tymbal.app.project import Project
from tymbal.cli import commands

NORTH = "season/north/20260501_050000.wav"
SPAN = {"start_s": 0, "end_s": 1, "fmin_hz": 0, "fmax_hz": 8000}


def test_start_says_what_was_found_and_what_is_wrong(project, season):
    (season / "north" / "flat battery.wav").touch()
    shutil.copy(season.parent / NORTH, season / "south" / "undated.wav")
    (season / "calls.csv").write_text("file,label\nnorth/20260501_050000.wav,owl\n../a.wav,owl\n", encoding="utf-8")
    project.add("labels", season / "calls.csv")
    look(project)
    found = Listing(project).findings()
    expected = {"count": 3, "seconds": 36, "some_sites": "north, south", "dates": ["2026-05-01"] * 2}
    assert expected.items() <= found["recordings"].items()
    empty, undated = found["recordings"]["problems"]
    assert "flat battery.wav: it is empty" in empty and "1 recording, such as season/south/undated.wav" in undated
    assert "1 recording in none of the project's folders" in found["labels"]["problems"][0]
    assert [(each["label"], each["clips"]) for each in found["labels"]["classes"]] == [("owl", 1)]


def test_other_sites_can_neither_read_nor_write(client, project, season):
    stranger = {"Sec-Fetch-Site": "cross-site"}
    for path in "/home", "/api/folders", "/app/label.js", f"{client.root}label", f"{client.root}api/project":
        with client.get(path) as own:
            assert (own.status_code, client.get(path, headers=stranger).status_code) == (200, 403)
    remove = f"{client.root}api/recordings/remove"
    assert client.post(remove, json={"path": str(season)}, headers=stranger).status_code == 403
    for rule in client.application.url_map.iter_rules():
        if "POST" in rule.methods and not rule.arguments - {"key"}:  # a form cannot send JSON
            path = rule.rule.replace("/projects/<key>/", client.root)
            assert client.post(path, data="{}", content_type="text/plain").status_code == 415
    assert project.settings().recordings == [season]


def test_audio_is_read_only_under_the_chosen_folders(client, project, season, model_file, tmp_path):
    private = shutil.copy(tmp_path / NORTH, tmp_path / "private.wav")
    tymbal.load(model_file).detect(private, project.folder / "surveys" / "other")

    def answers(name):
        parts = "", "/picture", "/sound"
        return {
            client.get(f"{client.root}api/recording{part}", query_string=SPAN | {"name": name}).status_code
            for part in parts
        }

    assert answers(NORTH) == {200}
    for name in private, "private.wav", "season/../private.wav", tmp_path / NORTH:
        assert answers(str(name)) == {422}
    assert client.get(f"{client.root}api/recording", query_string={"path": str(private)}).status_code == 422
    assert "in none of the project's folders" in client.get(f"{client.root}surveys/other/api/queue").json["error"]
    assert client.get(f"{client.root}surveys/other/").location.endswith("review?survey=other")
    for path in "other/survey.sqlite", "../../season/calls.csv", "..%2F..%2Fprivate.wav":
        assert client.get(f"{client.root}files/surveys/{path}", follow_redirects=True).status_code == 404
    with client.get(f"{client.root}files/surveys/other/report.html") as report:
        assert report.status_code == 200 and "script-src" not in report.headers["Content-Security-Policy"]
    project.remove("recordings", season)
    assert answers(NORTH) == {422}


def test_a_survey_follows_its_recordings_and_lends_its_detections(client, project, season, model_file):
    found = tymbal.load(model_file).detect(season, project.folder / "surveys" / "mine", min_score=0)
    (season / "north").rename(season / "east")
    look(project)
    query = {"name": NORTH.replace("north", "east"), "survey": "mine"}
    shown = client.get(f"{client.root}api/recording/detections", query_string=query).json["detections"]
    assert [each["start"] for each in shown] == found.query("site == 'north'")["start"].tolist() != []
    client.post(f"{client.root}api/jobs/search", json={"survey": "mine", "detection": shown[0]["id"]})
    (example,) = client.get(f"{client.root}api/project").json["jobs"][0]["arguments"]["examples"]
    assert (example["file"], example["end"]) == (str(season.parent / query["name"]), shown[0]["end"])


def test_a_zero_in_the_export_where_a_call_is_labelled_is_pointed_out(client, project, season, model_file):
    (season / "calls.csv").write_text("file,label,start,end\nsouth/20260501_050000.wav,owl,1,2\n", encoding="utf-8")
    project.add("labels", season / "calls.csv")
    look(project)
    box = {"start": 1, "end": 2, "low_hz": 3000, "high_hz": 5000, "label": "wren"}
    client.post(f"{client.root}api/recording/boxes", query_string={"name": NORTH}, json={"add": [box]})
    for survey, min_score in {"none": 1, "all": 0}.items():
        tymbal.load(model_file).detect(
            season, project.folder / "surveys" / survey, min_score=min_score, day_starts="12:00"
        )
        tymbal.review.export(project.folder / "surveys" / survey, thresholds={"wren": min_score, "owl": min_score})

    def missed(survey, species):
        return client.get(f"{client.root}api/exports/{survey}", query_string={"species": species}).json["missed"]

    assert (missed("none", "wren"), missed("none", "owl")) == ([["north", "2026-04-30"]], [["south", "2026-04-30"]])
    assert missed("all", "wren") == []


def test_the_command_for_the_labels_repeats_each_negative(project, season):
    project.add("labels", season)
    project.set_options({"negative": "wind, rejected", "partial": True, "day_starts": "12:00"})
    assert planning.looking(project).command.endswith(" --negative wind --negative rejected --partial")


def test_a_pasted_path_is_picked_if_it_is_a_file_of_the_kind_wanted(client, season):
    (season / "dawn.wav.data").touch()
    (season / "tables.csv").mkdir()
    answers = [
        client.get("/api/folders", query_string={"path": season / name, "kind": kind}).json
        for name, kind in [("dawn.wav.data", "labels"), ("tables.csv", "labels"), ("dawn.wav.data", "")]
    ]
    assert answers[0] == {"file": str(season / "dawn.wav.data")} and "entries" in answers[1] and "error" in answers[2]


def test_each_job_shows_a_command_that_parses_and_writes_in_the_project(client, project, season, model_file):
    project.set_options({"expansion": 10, "day_starts": "12:00", "site_by": "(north|south)"})
    model = client.post(f"{client.root}api/models", json={"path": str(model_file)}).json["file"]
    (project.folder / model).with_suffix(".csv").touch()
    requests = {
        "search": {"label": "../../a wren"},
        "train": {"recipe": "fast"},
        "test": {"model": model},
        "scan": {"model": model, "folders": [str(season), str(season.parent)]},
    }
    for kind, request in requests.items():
        assert client.post(f"{client.root}api/jobs/{kind}", json=request).status_code == 200
    given = {}
    for job in client.get(f"{client.root}api/project").json["jobs"]:
        if job["kind"] != "look":
            _, name, *words = (word.strip('"') for word in shlex.split(job["command"], posix=sys.platform != "win32"))
            given[name] = typer.main.get_command(commands.app).commands[name].make_context(name, words).params
            assert given[name]["expansion"] == 10
            assert (project.folder / given[name]["output"]).resolve().parent.parent == project.folder
    assert given.keys() == {"search", "train", "evaluate", "detect"}
    assert [*given["detect"]["audio"], given["detect"]["day_starts"]] == [str(season), "12:00"]


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("recordings/add", {"path": "season"}, "no such folder"),
        ("options", {"site_by": "("}, "not a regular expression"),
        ("options", {"day_starts": "noon"}, "no time of day"),
        ("options", {"expansion": -1}, "impossible"),
        ("options", {"expansion": "ten"}, "cannot be"),
        ("options", {"partial": True, "complete": True}, "Give one"),
        ("jobs/train", {"recipe": "fats"}, "Did you mean 'fast'"),
        ("jobs/train", {"surveys": [".."]}, "No survey called"),
        ("jobs/scan", {"model": "../x.tymbal"}, "at least one folder"),
        (f"recording/boxes?name={NORTH}", {"add": [{"start": "1"}]}, "whose start is a float"),
        ("models", {"path": __file__}, "Give the file that"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_bad_requests_are_explained_and_change_nothing(client, project, path, body, words):
    before = project.settings()
    assert words in client.post(f"{client.root}api/{path}", json=body).json["error"]
    assert project.settings() == before and {each.name for each in project.folder.iterdir()} == {".app", "tymbal.json"}


def test_a_project_takes_no_folder_twice_nor_one_that_holds_it(project, season):
    for folder, words in (season / "north", "has this already"), (season.parent, "holds the project"):
        with pytest.raises(tymbal.TymbalError, match=words):
            project.add("recordings", folder)
    (project.folder / "tymbal.json").write_text("[]", encoding="utf-8")
    with pytest.raises(tymbal.TymbalError, match="damaged"):
        Project(project.folder)


def test_the_demo_is_a_project_of_its_own_that_can_move(client, project, tmp_path):
    address = client.post(f"{client.root}api/demo", json={}).json["address"]
    assert not f"/{address}".startswith(client.root) and not project.settings().labels
    demo = Project(shutil.copytree(project.folder / "demo", tmp_path / "moved"))
    assert demo.settings().folders() == [demo.folder / "recordings", demo.folder / "labels"]
    assert len(tymbal.read_data(*demo.settings().labels).clips) == 5


@pytest.mark.parametrize(("system", "ending"), [("linux", "desktop"), ("darwin", "command"), ("win32", "cmd")])
def test_the_launcher_starts_this_python_on_the_project(cli, tmp_path, monkeypatch, system, ending):
    monkeypatch.setattr("platformdirs.user_desktop_path", lambda: tmp_path)
    monkeypatch.setattr("tymbal.app.launcher._SYSTEM", system)
    launcher, folder = tmp_path / f"tymbal 50% owls.{ending}", tmp_path / "50% owls"
    assert [cli("app", folder, "--launcher").status for _ in range(2)] == [0, 0]
    (line,) = (
        each for each in launcher.read_text(encoding="utf-8").splitlines() if "-m" in each.split('"') + each.split()
    )
    line = line.removeprefix("Exec=").removeprefix("exec ")
    words = shlex.split({"linux": line.replace("\\\\", "\\"), "win32": line.replace("\\", "\\\\")}.get(system, line))
    assert words == [
        sys.executable,
        "-P",
        "-m",
        "tymbal",
        "app",
        str(folder).replace("%", "%" if system == "darwin" else "%%"),
    ]
    launcher.write_text("the user's own", encoding="utf-8")
    assert "would be lost" in cli("app", folder, "--launcher").err
