from pathlib import Path

import pytest

from tymbal.data.labels import read_labels


class Survey:
    """A folder to fill with label files and empty recordings."""

    def __init__(self, root):
        self.root, self.notes = root, []

    def add(self, *recordings, texts=None):
        for name, text in (dict.fromkeys(recordings, "") | (texts or {})).items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return self

    def read(self, name="", **options):
        return read_labels(self.root / name, report=self.notes.append, **options)

    def rows(self, name="", columns="file label start end", **options):
        """Rows as tuples, with relative paths and None for NaN."""
        labels = self.read(name, **options)
        labels["file"] = [Path(file).relative_to(self.root).as_posix() for file in labels.file]
        return [tuple(None if cell != cell else cell for cell in row) for row in labels[columns.split()].to_numpy()]

    def told(self, words):
        return sum(words in note for note in self.notes)


@pytest.fixture
def survey(tmp_path):
    # Deep enough that the search around a label file cannot reach another test's recordings.
    return Survey(tmp_path / "home" / "project" / "survey")


@pytest.fixture(scope="module")
def reused(tmp_path_factory):
    """A survey that the examples of a property share, with the recordings a.wav, b.wav and c.wav."""
    return Survey(tmp_path_factory.mktemp("reused")).add("a.wav", "b.wav", "c.wav")
