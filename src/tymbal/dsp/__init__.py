"""Pictures of sound, as plain functions on arrays."""

from tymbal.dsp.fourier import stft_magnitude
from tymbal.dsp.grey import grey_levels
from tymbal.dsp.pitch import pitch_shift
from tymbal.dsp.scatter import Scattering, scattergram, scattergram_rows, scattering
from tymbal.dsp.separation import hpss

__all__ = [
    "Scattering",
    "grey_levels",
    "hpss",
    "pitch_shift",
    "scattergram",
    "scattergram_rows",
    "scattering",
    "stft_magnitude",
]
