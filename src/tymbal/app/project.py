"""A project is a folder of the files that the commands use, and a note of where its recordings and labels lie."""

import itertools
import json
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tymbal._common.errors import TymbalError, no_such
from tymbal._common.files import as_unicode, path_prefix, portable_name, replacing
from tymbal._common.outputs import SURVEY_FILE
from tymbal.data.annotations import COMPLETE_OR_PARTIAL

SETTINGS_FILE = "tymbal.json"
# The folders within it.
BOXES, EXAMPLES, INDEX, MODELS, SURVEYS = "boxes", "examples", "index", "models", "surveys"
REPLACED, OWN = "replaced", ".app"
_FORMAT = 1
_WAIT_S = 60  # for a database that another process is writing
# The commands' options that a project keeps, each with the value that stands for "not given".
_OF_SURVEYS = dict.fromkeys(["site_by", "day_starts", "time_zone", "clock_zone"], "")
_OF_LABELS = {
    **dict.fromkeys(["class_name", "label_column", "negative", "encoding"], ""),
    **dict.fromkeys(["partial", "complete", "clips"], False),
}
OPTIONS: dict[str, Any] = {"expansion": 0.0, **_OF_SURVEYS, **_OF_LABELS}
SURVEY_OPTIONS, LABEL_OPTIONS = ("expansion", *_OF_SURVEYS), ("expansion", *_OF_LABELS)


class Settings(NamedTuple):
    """What the user has chosen. The paths are absolute."""

    recordings: list[Path]  # folders
    labels: list[Path]  # folders or tables
    options: dict[str, Any]  # those of `OPTIONS` that are given

    def given(self, *names: str) -> dict[str, Any]:
        return {name: self.options[name] for name in names if name in self.options}

    @property
    def negative(self) -> tuple[str, ...]:
        """The names in that option, which is kept with commas between them."""
        return tuple(filter(None, map(str.strip, self.options.get("negative", "").split(","))))

    def folders(self) -> list[Path]:
        """Those under which audio may be read: the recordings', then the ones that hold the labels."""
        of_labels = [each.parent if each.is_file() else each for each in self.labels]
        return list(dict.fromkeys([*self.recordings, *of_labels]))

    def outside(self, paths: Iterable[str]) -> list[str]:
        """Those of these absolute paths that are under no chosen folder."""
        starts = tuple(os.path.normcase(path_prefix(folder)) for folder in self.folders())
        return [path for path in paths if not os.path.normcase(os.path.normpath(path)).startswith(starts)]

    def require_chosen(self, paths: Iterable[str], whose: str) -> None:
        """Refuse to go on if any of these recordings exists under no chosen folder."""
        if stranger := next(filter(os.path.exists, self.outside(paths)), None):
            raise TymbalError(f"{whose} holds {stranger}, which is in none of the project's folders. Add it on Start.")


class Project:
    """The project in a folder. One is started there if there is none."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        if not (self.folder / SETTINGS_FILE).exists():
            self._save(Settings([], [], {}))
        self.settings()

    @property
    def name(self) -> str:
        return as_unicode(self.folder.name)

    def settings(self) -> Settings:
        path = self.folder / SETTINGS_FILE
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > _FORMAT:
                raise TymbalError(f"{path}: this project comes from a newer tymbal. Upgrade to open it.")
            recordings, labels = ([self.folder / each for each in stored[name]] for name in ("recordings", "labels"))
            return Settings(recordings, labels, _checked(stored["options"]))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise TymbalError(
                f"{path}: damaged, or not tymbal's. Move it away and choose the folders again; no work is lost."
            ) from error

    def add(self, kind: str, path: Path) -> None:
        """Add a folder of `recordings`, or a folder or table of `labels`."""
        settings, path = self.settings(), path.expanduser()
        if not (path.is_absolute() and (path.is_dir() or (kind == "labels" and path.is_file()))):
            raise TymbalError(f"{path}: no such folder. Check the path, and that its drive is connected.")
        path, chosen = path.resolve(), getattr(settings, kind)
        if self.folder.is_relative_to(path):
            raise TymbalError(
                f"{path}: this holds the project, whose results would be taken for recordings. Choose a folder in "
                "it, or start the project elsewhere."
            )
        if holder := next((each for each in chosen if path.is_relative_to(each)), None):
            raise TymbalError(f"{path}: the project has this already, as {holder}.")
        chosen[:] = [*(each for each in chosen if not each.is_relative_to(path)), path]
        self._save(settings)

    def remove(self, kind: str, path: Path) -> None:
        """Stop using a folder or a table. Nothing is deleted."""
        if path in (chosen := getattr(settings := self.settings(), kind)):
            chosen.remove(path)
            self._save(settings)

    def set_options(self, options: Mapping[str, Any]) -> None:
        from tymbal.survey.request import Request
        from tymbal.survey.sites import check_pattern

        settings = self.settings()
        options = _checked(settings.options | dict(options))
        Request(**(changed := settings._replace(options=options)).given(*SURVEY_OPTIONS)).check()
        check_pattern(options.get("site_by", ""), [])
        self._save(changed)

    def models(self) -> list[str]:
        """The model files, by their paths in the project, newest first. Those of searches come last."""
        found = (self._newest_first(each) for each in (f"{MODELS}/[!.]*.tymbal", f"{SURVEYS}/*/model.tymbal"))
        return [path.relative_to(self.folder).as_posix() for path in itertools.chain(*found)]

    def surveys(self) -> list[str]:
        """The names of the folders in `surveys`, the one that was last written first."""
        return [path.parent.name for path in self._newest_first(f"{SURVEYS}/*/{SURVEY_FILE}")]

    def survey(self, name: str) -> Path:
        if name not in (known := self.surveys()):
            raise TymbalError(no_such("survey", name, known))
        return self.folder / SURVEYS / name

    def model(self, name: str) -> Path:
        if name not in (known := self.models()):
            raise TymbalError(no_such("model", name, known))
        return self.folder / name

    def unused_name(self, folder: str, stem: str, taken: Collection[str] = ()) -> str:
        """`stem` with the first number that no file in the folder has, whatever its ending, and that is not `taken`."""
        used = {name.casefold() for name in taken}
        used |= {name.casefold() for path in (self.folder / folder).glob("*") for name in (path.name, path.stem)}
        names = (f"{portable_name('-'.join(stem.split()))}-{number}" for number in itertools.count(1))
        return next(name for name in names if name.casefold() not in used)

    @contextmanager
    def database(self, name: str, schema: str) -> Iterator[sqlite3.Connection]:
        """One of the app's own stores, which hold nothing that the user made. The block is one transaction."""
        path = self.folder / OWN / f"{name}.sqlite"
        path.parent.mkdir(exist_ok=True)
        try:
            with closing(sqlite3.connect(path, timeout=_WAIT_S)) as connection:
                connection.row_factory = sqlite3.Row
                connection.executescript(schema)
                with connection:
                    yield connection
        except sqlite3.DatabaseError as error:
            raise TymbalError(
                f"{path}: cannot be used ({error}). Check the folder's free space and permissions. "
                "If the file is damaged, delete it; no box, model or verdict is lost."
            ) from error

    def _newest_first(self, pattern: str) -> list[Path]:
        return sorted(self.folder.glob(pattern), key=lambda path: -path.stat().st_mtime_ns)

    def _save(self, settings: Settings) -> None:
        def portable(path: Path) -> str:
            """What lies within the project is named from there, so that they can move together."""
            return path.relative_to(self.folder).as_posix() if path.is_relative_to(self.folder) else str(path)

        places = {"recordings": [*map(portable, settings.recordings)], "labels": [*map(portable, settings.labels)]}
        with replacing(self.folder / SETTINGS_FILE) as draft:
            text = json.dumps({"format": _FORMAT, **places, "options": settings.options}, indent=2)
            draft.write_text(f"{text}\n", encoding="utf-8")


def _checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are given."""
    for name, value in options.items():
        if name not in OPTIONS:
            raise TymbalError(no_such("option", name, OPTIONS))
        if not isinstance(value, int | float if name == "expansion" else type(OPTIONS[name])):
            raise TymbalError(f"The option {name} cannot be {value!r}. Give a {type(OPTIONS[name]).__name__}.")
    if options.get("partial") and options.get("complete"):
        raise TymbalError(COMPLETE_OR_PARTIAL)
    return {name: value for name, value in options.items() if value}
