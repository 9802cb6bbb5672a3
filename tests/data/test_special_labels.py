"""Only whole, documented labels mean background or weather, and never silently."""

import numpy as np
import pandas as pd
import pytest

import tymbal
from tymbal.data.marks import is_background, is_weather


@pytest.mark.parametrize("label", ["Common rain frog", "Wind_Warbler", "Other bird", "Noise-maker", "hiss call"])
def test_part_of_a_label_means_nothing(label, caplog):
    assert not is_weather(label) and not is_background(label)
    tymbal.read_data(np.ones((2, 9)), [label, "owl"], rate_hz=8000)
    assert not caplog.text


@pytest.mark.parametrize(
    ("label", "told"), [("Other", "as background"), ("RAIN", "as weather"), ("unsure", "as a class")]
)
def test_a_whole_label_is_announced_for_clips_and_events(label, told, calls, caplog):
    tymbal.read_data(np.ones((2, 9)), [label, "owl"], rate_hz=8000)
    file = calls.parent / "owl/synthetic_site1_0.wav"
    tymbal.read_data(pd.DataFrame({"file": file, "label": [label, "owl"], "start": [0, 0.5], "end": [0.2, 0.7]}))
    assert [told in text and repr(label) in text for text in caplog.messages] == [True, True]
