"""What a reviewer said of a survey's detections: a file that only grows, with one line for each change."""

import json
import math
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from tymbal._common.errors import SurveyError, no_such
from tymbal._common.progress import log
from tymbal._common.wording import count, ignore
from tymbal.survey.files import replaced_since_scan
from tymbal.survey.recording import DECIMALS
from tymbal.survey.store import Survey

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 2
FILE_NAME = "verdicts.jsonl"
Kind = Literal["right", "wrong", "other", "unsure"]
_SAME_S, _SAME_SCORE = 1e-6, 1e-5
_LONGEST_LABEL = 200


class Detection(NamedTuple):
    """What a verdict is about. On disk the recording is known by its id, so that the verdict follows its sound."""

    file: str  # absolute, where the recording is now
    start: float
    end: float
    label: str


class Verdict(NamedTuple):
    verdict: Kind
    new_label: str = ""  # for "other"
    sampled: bool = False  # given in the random order from which precision is estimated


class Verdicts:
    """The verdicts in a survey's folder. Each change is on disk when its call returns.

    Attributes
    ----------
    given
        The standing verdict on each detection that has one. Those on audio that has been replaced are left out.
    learned
        Those that stood when a search last learned. The scores depend on them, so they are in no random sample.
    recordings, by_path
        The recordings that the survey counted when it was opened, as a list and by their absolute paths.
    files
        The same, with the duplicates and the files that failed.
    """

    def __init__(self, survey: str | os.PathLike[str] | Survey) -> None:
        self._survey = survey if isinstance(survey, Survey) else None
        self.folder = Path(survey.folder or "") if isinstance(survey, Survey) else Path(survey)
        with self._opened() as store:
            self.info, self._heirs, self.files = store.info, store.heirs(), store.recordings()
        self.recordings = [each for each in self.files if each.counted]
        self.by_path = {each.path: each for each in self.recordings}
        self._by_name = {each.name: each for each in self.recordings}
        self._by_id = {each.id: each for each in self.recordings}
        self.given: dict[Detection, Verdict] = {}
        self.learned: dict[Detection, Verdict] = {}
        self._path = self.folder / FILE_NAME
        self._undo_stack: list[tuple[Detection, Verdict | None]] = []  # each with the verdict that it had before
        self._orphans: set[Detection] = set()  # judged, but in audio that has been replaced
        self.bytes_read = 0
        self.refresh()
        if self._orphans:
            log.warning(
                f"{self.folder}: left out {count(len(self._orphans), 'verdict')} on audio that has been replaced. "
                "If that audio lies elsewhere, scan it or give --audio, and they count again."
            )

    def give(
        self,
        file: str | os.PathLike[str],
        start: float,
        end: float,
        label: str,
        verdict: Kind,
        new_label: str = "",
        *,
        sampled: bool = False,
    ) -> None:
        """Judge the row of `detections.csv` with these first four cells. `file` may also be an absolute path.

        Pass `sampled` when going through the order "sample", so that the verdict counts towards precision.
        """
        name = os.fspath(file)
        recording = self._by_name.get(name) or self.by_path.get(os.path.abspath(name))
        if recording and (event := self._event(Detection(recording.path, start, end, label))):
            self.record(Detection(recording.path, *event[:2], label), Verdict(verdict, new_label, sampled))
            return
        raise SurveyError(
            f"{self.folder}: {label!r} was not detected in {name} from {start:g} to {end:g} s. "
            "Give a row of detections.csv."
        )

    def record(self, detection: Detection, verdict: Verdict) -> None:
        """Like `give`, for a detection that is known to exist."""
        if verdict.verdict not in get_args(Kind):
            raise SurveyError(no_such("verdict", str(verdict.verdict), get_args(Kind)))
        if verdict.verdict == "other":
            verdict = verdict._replace(new_label=self._known_spelling(verdict.new_label))
            if verdict.new_label == detection.label:
                verdict = verdict._replace(verdict="right", new_label="")
        elif verdict.new_label:
            raise SurveyError(f"A new label goes with the verdict 'other', not with {verdict.verdict!r}.")
        sampled = verdict.sampled or self.given.get(detection, verdict).sampled  # a correction stays in the sample
        self._append(detection, verdict._asdict() | {"sampled": bool(sampled)})

    def undo(self) -> Detection | None:
        """Take back the latest verdict that still stands, whenever it was given. Returns what it was about."""
        self.refresh()
        if not self._undo_stack:
            return None
        detection, before = self._undo_stack[-1]
        self.restore(detection, before)
        return detection

    def restore(self, detection: Detection, before: Verdict | None) -> None:
        """Take back the latest verdict on a detection, given the one that it had before."""
        self._append(detection, (before._asdict() if before else {"verdict": None}) | {"undo": True})

    def confirmed(self) -> dict[str, list[int]]:
        """By the id of each recording, the places among its events of those that were judged right."""
        right: dict[str, set[tuple[float, float, str]]] = {}
        for detection, verdict in self.given.items():
            if verdict.verdict == "right":
                right.setdefault(detection.file, set()).add(detection[1:])
        classes, places = self.info.classes, {}
        with self._opened() as survey:
            for file, own in right.items():
                events = enumerate(survey.events(recording := self.by_path[file]).tolist())
                places[recording.id] = [
                    at for at, (start, end, label, *_) in events if (start, end, classes[label]) in own
                ]
        return places

    def labels(self) -> list[str]:
        """The survey's classes, then the labels that verdicts have added."""
        added = (verdict.new_label for verdict in self.given.values() if verdict.new_label)
        return list(dict.fromkeys([*self.info.classes, *added]))

    def refresh(self) -> None:
        """Take in what has been written since the last look, by this process or another."""
        try:
            with self._path.open("rb") as file:
                file.seek(self.bytes_read)
                lines = file.readlines()
        except FileNotFoundError:
            return
        for line in lines:
            try:
                if line.strip():
                    self._apply(json.loads(line))
            except (ValueError, TypeError, KeyError):
                if not line.endswith(b"\n"):  # still being written, or cut short
                    return
                log.warning(f"{self._path}: passed over a damaged line, at byte {self.bytes_read:,}.")
            self.bytes_read += len(line)

    def _opened(self) -> AbstractContextManager[Survey]:
        return nullcontext(self._survey) if self._survey else Survey(self.folder)

    def _event(self, detection: Detection) -> tuple[float, float, float] | None:
        """The detection's start, end and score as the survey has them, if it does."""
        if detection.label not in self.info.classes:
            return None
        with self._opened() as survey:
            events = survey.events(self.by_path[detection.file])
        near = (abs(events["start"] - detection.start) <= _SAME_S) & (abs(events["end"] - detection.end) <= _SAME_S)
        own = events[near & (events["label"] == self.info.classes.index(detection.label))]
        return next(((start, end, score) for start, end, _, score, *_ in own.tolist()), None)

    def _locate(self, judged: Detection, version: str, score: float | None) -> tuple[Detection | None, bool]:
        """The detection as the survey now has it, and whether it is in the very recording that was judged.

        `judged.file` is the recording's id or, in format 1, its path. A new version of the recording inherits the
        verdict if it has the same detection with the same score.
        """
        heirs = self._heirs.get(judged.file, [])
        for id in [judged.file, *(heir.id for heir in heirs if version and heir.version == version)]:
            if id in self._by_id:
                return judged._replace(file=self._by_id[id].path), True
        later = [each for heir in heirs for each in self._heirs.get(heir.id, [])]
        for heir in [*heirs, *later] if score is not None else ():
            if heir.id in self._by_id:
                event = self._event(place := judged._replace(file=self._by_id[heir.id].path))
                if event and math.isclose(event[2], score or 0, abs_tol=_SAME_SCORE):
                    return place, False
        return None, False

    def _known_spelling(self, label: str) -> str:
        """The label as the survey spells it, if it has one that differs only in case or spacing."""
        from tymbal.data.annotations import BACKGROUND
        from tymbal.data.spellings import merge_spellings

        known = [*self.labels(), BACKGROUND]
        if label in known:
            return label
        *spellings, own = merge_spellings([*known, label], "", ignore)
        if not 0 < len(own) <= _LONGEST_LABEL or not own.isprintable():
            raise SurveyError(f"The verdict 'other' needs a new label, of 1 to {_LONGEST_LABEL} printable characters.")
        return known[spellings.index(own)] if own in spellings else own

    def _append(self, detection: Detection, change: dict[str, Any]) -> None:
        event = self._event(detection)
        recording = self.by_path[detection.file]
        info = detection._replace(file=recording.name)._asdict() | {"score": event and round(event[2], DECIMALS)}
        line = json.dumps({"format": FORMAT_VERSION, "recording": recording.id} | info | change).encode() + b"\n"
        try:
            with self._path.open("a+b") as file:
                file.seek(max(file.tell() - 1, 0))
                file.write(line if file.read(1) in b"\n" else b"\n" + line)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise SurveyError(
                f"{self._path}: the verdict was not saved ({error.strerror}). Check the folder's free space and "
                "permissions, then give it again."
            ) from error
        self.refresh()

    def _apply(self, change: dict[str, Any]) -> None:
        if change["format"] > FORMAT_VERSION:
            raise SurveyError(f"{self._path}: these verdicts come from a newer tymbal. Upgrade to read them.")
        known_as = change["file" if change["format"] == 1 else "recording"]
        judged = Detection(str(known_as), float(change["start"]), float(change["end"]), str(change["label"]))
        verdict = Verdict(change["verdict"], str(change.get("new_label", "")), bool(change.get("sampled")))
        known = verdict.verdict in (None, *get_args(Kind)) and (verdict.verdict == "other") == bool(verdict.new_label)
        if not (known and 0 <= judged.start <= judged.end < math.inf):
            raise ValueError(change)
        detection, is_own = self._locate(judged, change.get("version", ""), change["score"])
        if detection is None:
            (self._orphans.add if verdict.verdict else self._orphans.discard)(judged)
            return
        before, is_learned = self.given.pop(detection, None), self.bytes_read < self.info.learned_bytes
        if is_learned:
            self.learned.pop(detection, None)
        if verdict.verdict:
            in_sample = is_own and not is_learned and detection not in self.learned  # an heir's sample differs
            self.given[detection] = verdict._replace(sampled=verdict.sampled and in_sample)
            if is_learned:
                self.learned[detection] = self.given[detection]
        if not change.get("undo"):
            self._undo_stack.append((detection, before))
        elif self._undo_stack and self._undo_stack[-1][0] == detection:
            self._undo_stack.pop()


def as_table(detections: Iterable[Detection]) -> "pd.DataFrame":
    """Detections as a data frame. Paths stay Python strings, since pandas' own must be valid Unicode."""
    import pandas as pd

    table = pd.DataFrame(list(detections), columns=[*Detection._fields], dtype=object)
    return table.astype({"start": float, "end": float, "label": str})


def read_verdicts(folder: Path) -> "pd.DataFrame":
    """A survey's verdicts as labels to learn from, in the shape that `read_labels` gives.

    Right says that the class is there, and wrong that it is absent. Another label says both. Unsure gives no row.

    Returns
    -------
    DataFrame
        `file` (absolute), `label`, `start`, `end`, `absent` and `scope`, which is always "class". It also has
        `channel` and `expansion` if the survey was scanned with them. Times are true seconds, after any expansion.
    """
    verdicts = Verdicts(folder)
    absent: dict[Detection, bool] = {}
    judged = {path: verdicts.by_path[path] for path in sorted({detection.file for detection in verdicts.given})}
    changed = {each.path for each in replaced_since_scan([*judged.values()], thorough=True)}
    lost = changed | {path for path in judged if not os.path.exists(path)}
    given = {detection: verdict for detection, verdict in verdicts.given.items() if detection.file not in lost}
    if lost:
        problem = (
            f"{count(len(verdicts.given) - len(given), 'verdict')} on recordings that have changed or gone, such as "
            f"{min(lost)}. To say where they are now, run: tymbal export {folder} --audio FOLDER"
        )
        if not given:
            raise SurveyError(f"{folder}: there are only {problem}")
        log.warning(f"{folder}: left out {problem}")
    for detection, (kind, new_label, _) in given.items():  # oldest first, so the latest word stands
        if kind != "unsure":
            absent[detection] = kind != "right"
        if new_label:
            absent[detection._replace(label=new_label)] = False
    if not absent:
        found = "every verdict here is 'unsure'" if given else "this survey has no verdicts"
        raise SurveyError(f"{folder}: {found}. Give some with `tymbal review`, or leave the folder out.")
    rows = as_table(absent)[["file", "label", "start", "end"]]
    reading = {name: value for name in ("channel", "expansion") if (value := verdicts.info.settings.get(name))}
    if any(each.expansion != 1 for each in judged.values()):  # converting a file may have lost its note of that
        reading["expansion"] = [judged[detection.file].expansion for detection in absent]
    return rows.assign(absent=list(absent.values()), scope="class", **reading)
