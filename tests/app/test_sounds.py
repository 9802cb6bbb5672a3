"""Any span of a recording is drawn in its right place, and played at a speed that suits it."""

import io

import numpy as np
import pytest
import soundfile
from PIL import Image

from tymbal.app import sounds
from tymbal.app.sounds import Opened, Span

RATE_HZ = 16_000


def write(path, tone_s=(30, 33), rate_hz=RATE_HZ, channels=1):
    """40 s at `RATE_HZ` of faint noise, with a tone at an eighth of the rate on the last channel."""
    samples = np.random.default_rng(0).normal(0, 0.002, (40 * RATE_HZ, channels))
    tone = np.arange(*(round(each * RATE_HZ) for each in tone_s))
    samples[tone, -1] += 0.3 * np.sin(tone * np.pi / 4)
    soundfile.write(path, samples, rate_hz)
    return Opened(str(path))


def darkest(png):
    """The middle of the darkest ink, as shares of the width and, from the bottom, of the height."""
    darkness = np.asarray(Image.open(io.BytesIO(png)))[::-1]
    rows, columns = np.nonzero(darkness >= 0.9 * darkness.max())
    return (columns.mean() + 0.5) / darkness.shape[1], (rows.mean() + 0.5) / darkness.shape[0]


@pytest.mark.parametrize(("name", "channels"), [("a.wav", 1), ("a.flac", 2), ("a.mp3", 1)])
def test_a_tone_is_in_its_place_however_it_is_drawn(tmp_path, monkeypatch, name, channels):
    sound = write(tmp_path / name, channels=channels)
    monkeypatch.setattr(sounds, "_PIECE", 50_000)
    assert darkest(sound.picture(Span(20, 40, 0, 8000))) == pytest.approx((0.575, 0.25), abs=0.01)
    assert darkest(sound.picture(Span(29, 39, 1900, 2300))) == pytest.approx((0.25, 0.25), abs=0.02)
    monkeypatch.setattr(sounds, "_AT_ONCE", 1000)
    assert darkest(sound.picture(Span(0, 40, 0, 8000))) == pytest.approx((0.7875, 0.25), abs=0.01)


def test_a_brief_call_between_glimpses_is_there_in_full(tmp_path, monkeypatch):
    sound = write(tmp_path / "a.wav", tone_s=(30, 30.02))
    monkeypatch.setattr(sounds, "_AT_ONCE", 1000)
    monkeypatch.setattr(sounds, "_GLIMPSES", 20)
    monkeypatch.setattr(sounds, "_LONGEST_HOP", 128)
    whole = Span(0, 40, 0, 8000)
    assert darkest(sound.picture(whole)) != pytest.approx((0.75, 0.25), abs=0.01)
    assert darkest(sound.picture(whole, in_full=True)) == pytest.approx((0.75, 0.25), abs=0.01)


def test_bats_are_slowed_until_they_can_be_heard(tmp_path):
    heard = write(tmp_path / "a.wav", rate_hz=384_000).heard(Span(1.25, 1.35, 40_000, 56_000))
    samples, rate_hz = soundfile.read(io.BytesIO(heard.wav))
    assert heard.speed == 0.1 and len(samples) / rate_hz == pytest.approx(1, abs=0.01)
    assert np.abs(np.fft.rfft(samples)).argmax() == pytest.approx(4800, abs=5)
