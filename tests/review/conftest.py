from contextlib import ExitStack

import numpy as np
import pytest
import soundfile

from tymbal._common.outputs import Outputs
from tymbal.audio.fingerprint import fingerprint
from tymbal.data.events import EVENT
from tymbal.report.publishing import publish
from tymbal.review.detections import Detections
from tymbal.review.server import make_app
from tymbal.review.serving import listening
from tymbal.survey.catalogue import Catalogue
from tymbal.survey.files import file_version
from tymbal.survey.recording import Recording, SurveyInfo, moved_to
from tymbal.survey.store import Findings, Survey

EVENTS = [
    (0.5, 1.0, "wren", 0.95),
    (1.5, 2.0, "owl", 0.85),
    (2.5, 3.0, "wren", 0.75),
    (3.5, 4.0, "wren", 0.55),
    (4.5, 5.0, "owl", 0.35),
]


@pytest.fixture
def make_survey(tmp_path):
    """Adds a recording to the survey, with a tone at `tone_hz` during each of its (start, end, label, score)."""
    folder = tmp_path / "survey"
    folder.mkdir()

    def make(
        events=EVENTS,
        name="dawn.wav",
        classes=("owl", "wren"),
        tone_hz=2000,
        formats=(),
        box_hz=(np.nan, np.nan),
        **settings,
    ):
        rate_hz, path = 8 * tone_hz, tmp_path / name
        times = np.arange(round(rate_hz * (1 + max((event[1] for event in events), default=0)))) / rate_hz
        calling = np.zeros(len(times))
        for start, end, *_ in events:
            calling[round(start * rate_hz) : round(end * rate_hz)] = 0.3
        noise = np.random.default_rng([*name.encode(errors="replace")]).normal(0, 0.003, len(times))
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            soundfile.write(file, noise + calling * np.sin(2 * np.pi * tone_hz * times), rate_hz, format="WAV")
        info = SurveyInfo(
            settings={"channel": None, "expansion": None} | settings,
            recipe="fast",
            classes=list(classes),
            thresholds=[0.1] * len(classes),
            model_thresholds=[0.1] * len(classes),
            bands_hz=[[0.8 * tone_hz, tone_hz, 1.2 * tone_hz]] * len(classes),
        )
        rows = [(start, end, classes.index(label), score, *box_hz) for start, end, label, score in events]
        found = np.array(rows, EVENT)
        facts = {
            "seconds": len(times) / rate_hz,
            "listened_s": len(times) / rate_hz,
            "rate_hz": rate_hz,
            "sound": fingerprint(path),
        }
        file = moved_to(Recording("", "", file_version(str(path)), status="ok", **facts), str(path), name)
        with Outputs(folder) as outputs, Survey(folder, info) as survey:
            catalogue = Catalogue(survey)
            catalogue.add(file, Findings(found))
            catalogue.finish(None)
            publish(survey, outputs, formats)
        return folder

    return make


@pytest.fixture
def survey(make_survey):
    return make_survey()


@pytest.fixture
def graded(make_survey):
    """120 wrens, 40 at each of three scores."""
    return make_survey([(at / 20, (at + 1) / 20, "wren", (0.15, 0.55, 0.95)[at % 3]) for at in range(120)])


@pytest.fixture
def serve():
    """Serves a survey until the test ends, and gives its address."""
    with ExitStack() as stack:
        yield lambda folder: stack.enter_context(listening(make_app(Detections(folder)))).page


@pytest.fixture
def season(make_survey):
    """Two wrens in each of four recordings: three at the site north, one at south."""
    for name, scores in {
        "north/20260501_050000.wav": (0.998, 0.996),
        "north/20260501_230000.wav": (0.997, 0.995),
        "north/20260502_030000.wav": (0.993, 0.994),
        "south/20260501_230000.wav": (0.992, 0.991),
    }.items():
        folder = make_survey([(0.5, 1.5, "wren", scores[0]), (2, 2.5, "wren", scores[1])], name=name)
    return folder
