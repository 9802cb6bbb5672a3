import numpy as np
import pytest

from tymbal.dsp.boxes import call_edges_hz

RATE_HZ = 32_000
USUAL_HZ = (2000, 3500, 6000)


def sweep(low_hz, high_hz, start_s=1.0, end_s=1.3, gain=1.0):
    samples = np.zeros(3 * RATE_HZ)
    part = samples[round(start_s * RATE_HZ) : round(end_s * RATE_HZ)]
    part += gain * np.sin(2 * np.pi * np.linspace(low_hz, high_hz, len(part)).cumsum() / RATE_HZ)
    part *= np.minimum(20 * np.hanning(len(part)), 1)
    return samples


def edges(sound, times=((1, 1.3),), usual_hz=USUAL_HZ, noise=0.1, scale=1):
    samples = (sound + np.random.default_rng(0).normal(0, noise, len(sound))).astype(np.float32)
    usual = np.broadcast_to(usual_hz, (len(times), 3)) * scale
    return call_edges_hz(samples, round(RATE_HZ * scale), *np.transpose(times) / scale, usual) / scale


@pytest.mark.parametrize("scale", [0.01, 1, 12])
@pytest.mark.parametrize("band_hz", [(3000, 4000), (2200, 5500), (1700, 2600), (5000, 6800)])
def test_a_box_follows_its_call_from_whales_to_bats(band_hz, scale):
    assert edges(sweep(*band_hz), scale=scale)[0] == pytest.approx(band_hz, abs=250)


@pytest.mark.parametrize("band_hz", [(6500, 6800), (1700, 1800)])
def test_a_box_follows_a_call_that_lies_just_beside_its_class_band(band_hz):
    assert edges(sweep(*band_hz, gain=0.1))[0] == pytest.approx(band_hz, abs=250)


@pytest.mark.parametrize(
    "other",
    [sweep(8000, 9000, gain=10), sweep(900, 1500, gain=10), sweep(20, 150, gain=30), sweep(5000, 5000, 0, 3, gain=3)],
    ids=["a call above", "a call below", "a gust", "a steady insect"],
)
def test_a_louder_sound_does_not_take_the_box(other):
    assert edges(sweep(3000, 4000) + other)[0] == pytest.approx([3000, 4000], abs=250)


def test_a_box_holds_the_harmonics_and_is_found_among_repeats_and_in_silence():
    assert edges(sweep(2400, 2600) + sweep(4800, 5200, gain=0.5))[0] == pytest.approx([2400, 5200], abs=250)
    repeats = sum(sweep(3000, 4000, at, at + 0.3) for at in np.arange(0.1, 2.6, 0.45))
    assert edges(repeats)[0] == pytest.approx([3000, 4000], abs=250)
    assert edges(sweep(3000, 4000), noise=0)[0] == pytest.approx([3000, 4000], abs=400)


def test_each_event_is_measured_as_if_alone():
    sound = sweep(3000, 4000, 0, 0.3) + sweep(9000, 11_000, 1, 2.2) + sweep(4500, 5000, 2.9, 3)
    times, usual_hz = [(0, 0.3), (1, 2.2), (2.9, 3)] * 40, [USUAL_HZ, (7000, 9000, 14_000), USUAL_HZ] * 40
    together = edges(sound, times, usual_hz)
    assert together == pytest.approx(np.array([[3000, 4000], [9000, 11_000], [4500, 5000]] * 40), abs=400)
    assert together[-3:].tolist() == [edges(sound, [times[at]], usual_hz[at])[0].tolist() for at in range(3)]


@pytest.mark.parametrize(
    ("length", "noise", "usual_hz", "expected"),
    [
        (RATE_HZ * 3, 0.1, USUAL_HZ, [2000, 6000]),
        (RATE_HZ * 3, 0, USUAL_HZ, [2000, 6000]),
        (5, 0.1, USUAL_HZ, [2000, 6000]),
        (RATE_HZ * 3, 0.1, (9000, 15_000, 40_000), [9000, 16_000]),
        (RATE_HZ * 3, 0.1, (20_000, 30_000, 40_000), [16_000, 16_000]),
        (RATE_HZ * 3, 0.1, (0, 0, 0), [0, 0]),
    ],
)
def test_where_nothing_stands_out_the_usual_band_is_kept(length, noise, usual_hz, expected):
    times = [(at, at + 0.3) for at in np.arange(0, 2.7, 0.3)] + [(0, 3), (1, 1)]
    assert edges(np.zeros(length), times, usual_hz, noise).tolist() == [expected] * len(times)
