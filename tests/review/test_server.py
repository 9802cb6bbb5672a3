import json
import os
import socket
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tymbal.review import Verdicts, export, server
from tymbal.review.detections import Detections
from tymbal.review.serving import listening
from tymbal.survey.verdicts import read_verdicts

FETCH = build_opener(ProxyHandler({})).open


@pytest.fixture
def client(survey):
    return server.make_app(Detections(survey)).test_client()


def first(client):
    return f"/api/detections/{client.get('/api/queue').json['items'][0]['id']}"


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:8000"},
        {"Host": "localhost.example"},
        {"Host": "localhost:80@rebound.example"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Referer": "http://localhost.example/"},
    ],
    ids=str,
)
def test_other_sites_can_neither_read_nor_write(client, survey, headers):
    for path in ["/", "/static/page.js", "/api/survey", f"{first(client)}/sound", f"{first(client)}/picture"]:
        with client.get(path) as own:
            assert (own.status_code, client.get(path, headers=headers).status_code) == (200, 403)
    for path in [
        f"{first(client)}/verdict",
        f"{first(client)}/undo",
        "/api/export",
        "/api/choices",
        "/api/preferences",
    ]:
        assert client.post(path, json={"verdict": "right"}, headers=headers).status_code == 403
    assert not Verdicts(survey).given and not (survey / "reviewed").exists()


def test_a_form_changes_nothing_even_from_a_browser_that_names_no_origin(client):
    for path in [
        f"{first(client)}/verdict",
        f"{first(client)}/undo",
        "/api/export",
        "/api/choices",
        "/api/preferences",
    ]:
        assert client.post(path, data='{"verdict": "right"}', content_type="text/plain").status_code == 415


def test_every_answer_forbids_embedding(client):
    for path in ["/", f"{first(client)}/sound", "/nowhere"]:
        with client.get(path) as answer:
            assert answer.headers["Cross-Origin-Resource-Policy"] == "same-origin"
            policy = answer.headers["Content-Security-Policy"]
            assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_no_path_leads_to_a_file(client, survey):
    recording = survey.parent / "dawn.wav"
    for name in [recording, "dawn.wav", "0", "-1", "f" * 16, "f" * 17, "..%2Fserver.py", "../server.py"]:
        for path in f"/api/detections/{name}/sound", f"/static/{name}", f"/{name}".replace("//", "/"):
            assert client.get(path, follow_redirects=True).status_code in (404, 409)


@pytest.mark.parametrize("body", [[], {}, {"verdict": None}, {"verdict": "other", "new_label": 1}, {"verdict": "yes"}])
def test_a_malformed_verdict_is_explained(client, survey, body):
    answer = client.post(f"{first(client)}/verdict", json=body)
    assert answer.status_code in (400, 422) and answer.json["error"] and not Verdicts(survey).given


def test_ids_outlast_a_rescan(client, survey, make_survey):
    make_survey(name="an earlier name.wav")
    again = server.make_app(Detections(survey)).test_client()
    assert again.post(f"{first(client)}/verdict", json={"verdict": "right"}).json["file"] == "dawn.wav"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_need_not_be_unicode(make_survey):
    survey = make_survey(name=(name := os.fsdecode(b"caf\xe9.wav")))
    client = server.make_app(Detections(survey)).test_client()
    assert client.get(f"{first(client)}/sound").status_code == 200
    client.post(f"{first(client)}/verdict", json={"verdict": "wrong"})
    assert read_verdicts(survey)["file"].tolist() == [str(survey.parent / name)]
    assert export(survey)["kept"].sum() == 4


def status_of(address):
    try:
        with FETCH(address) as answer:
            return answer.status, answer.url
    except HTTPError as refusal:
        refusal.close()
        return refusal.code, None


def test_only_loopback_is_listened_on_and_only_with_the_token(survey, monkeypatch):
    bound, create = [], socket.create_server
    monkeypatch.setattr(socket, "create_server", lambda address: bound.append(address) or create(address))
    with listening(server.make_app(Detections(survey))) as (page, once):
        origin, token, _ = page.rsplit("/", 2)
        for path in "", "api/survey", "static/page.js":
            assert status_of(page + path)[0] == 200
            for wrong in "", f"{token[:-1]}/", f"{token}0/", "%C3%A9/":
                assert status_of(f"{origin}/{wrong}{path}")[0] == 403
        assert status_of(page[:-1]) == status_of(once) == (200, page)
        assert token not in once and status_of(once)[0] == 403
    with listening(server.make_app(Detections(survey))) as again:
        assert token not in again.page
    assert bound == [("127.0.0.1", 0)] * 2


def test_the_command_needs_no_training_libraries_and_a_verdict_survives_its_kill(survey):
    code = "import sys; sys.modules.update(torch=None, matplotlib=None, sklearn=None); import tymbal.cli as c; c.main()"
    command = [sys.executable, "-c", code, "review", survey, "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address, fetch = process.stdout.readline().strip(), FETCH
            detection = f"{address}api/detections/{json.load(fetch(f'{address}api/queue'))['items'][0]['id']}"
            assert fetch(f"{detection}/picture").read().startswith(b"\x89PNG")
            fetch(Request(f"{detection}/verdict", b'{"verdict": "wrong"}', {"Content-Type": "application/json"}))
        finally:
            process.kill()
    assert read_verdicts(survey)[["start", "absent"]].to_numpy().tolist() == [[0.5, True]]


def test_the_command_says_why_it_cannot_start(cli, survey):
    status, _, err = cli("review", survey.parent)
    assert status == 2 and "no survey here" in err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, err = cli("review", survey, "--port", taken.getsockname()[1])
    assert status == 2 and "is in use" in err


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("choices", {"precision": 90}),
        ("choices", {}),
        ("export", {"clips": -1}),
        ("export", {"clips": "few"}),
        ("preferences", []),
    ],
    ids=str,
)
def test_bad_settings_are_explained_and_not_kept(client, survey, path, body):
    answer = client.post(f"/api/{path}", json=body)
    assert answer.status_code in (400, 422) and answer.json["error"]
    assert client.get("/api/survey").json["choices"]["precision"] == 0.9 and not (survey / "reviewed").exists()


def test_an_undo_cannot_restore_what_is_no_verdict(client, survey):
    path = first(client)
    client.post(f"{path}/verdict", json={"verdict": "right"})
    answer = client.post(f"{path}/undo", json={"shown": {"verdict": "right"}, "before": {"verdict": "yes"}})
    assert answer.status_code in (400, 422) and [*Verdicts(survey).given.values()] == [("right", "", False)]


def test_damaged_preferences_are_started_afresh(client, survey):
    (survey / ".review-page.json").write_text('{"place": "lab')
    assert client.get("/api/survey").json["preferences"] == {}
    client.post("/api/preferences", json={"autoplay": False})
    assert client.get("/api/survey").json["preferences"] == {"autoplay": False}
