"""Finding recordings and reading them as mono samples at their true rate."""

from tymbal.audio.files import AUDIO_SUFFIXES, IMAGE_SUFFIXES, find_audio
from tymbal.audio.opening import Header, is_wav, probe, probe_if_readable
from tymbal.audio.reader import read, stream
from tymbal.audio.sound import Sound
from tymbal.audio.spooling import spooling
from tymbal.audio.timeline import Timeline
from tymbal.audio.wav import named_as_triggered

__all__ = [
    "AUDIO_SUFFIXES",
    "IMAGE_SUFFIXES",
    "Header",
    "Sound",
    "Timeline",
    "find_audio",
    "is_wav",
    "named_as_triggered",
    "probe",
    "probe_if_readable",
    "read",
    "spooling",
    "stream",
]
