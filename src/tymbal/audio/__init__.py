"""Finding recordings and reading them as mono samples at their true rate."""

from tymbal.audio.files import AUDIO_SUFFIXES, IMAGE_SUFFIXES, find_audio
from tymbal.audio.reader import read, stream
from tymbal.audio.sound import Sound

__all__ = ["AUDIO_SUFFIXES", "IMAGE_SUFFIXES", "Sound", "find_audio", "read", "stream"]
