import pytest
from links import link_folder

from tymbal._common.errors import AudioError
from tymbal.audio import IMAGE_SUFFIXES, find_audio


def test_folders_are_searched_in_natural_order(tmp_path):
    wanted = ["2.wav", "10.WAV", "a [1]/b/c.Flac", "B.wac", "c.mp3"]
    for name in [*wanted, "._2.wav", ".git/a.wav", "__MACOSX/a.wav", "CONFIG.TXT", "a.PNG"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert find_audio([tmp_path]) == [tmp_path / name for name in wanted]
    assert find_audio([tmp_path], IMAGE_SUFFIXES) == [tmp_path / "a.PNG"]


def test_named_files_are_kept_as_given(tmp_path):
    named = [tmp_path / "z.dat", tmp_path / "a.wav"]
    assert find_audio(iter(named)) == named


def test_a_link_back_up_is_not_followed(tmp_path):
    (tmp_path / "a.wav").touch()
    link_folder(tmp_path / "loop", tmp_path)
    link_folder(tmp_path / "self", tmp_path / "self")
    assert find_audio([tmp_path]) == [tmp_path / "a.wav"]


def test_finding_nothing_is_an_error(tmp_path):
    with pytest.raises(AudioError, match="no recordings found"):
        find_audio([tmp_path])
