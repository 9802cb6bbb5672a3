"""The report of a survey. It is written after every scan, so it loads nothing heavier than NumPy."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tymbal._common.wording import count, some
from tymbal.report.charts import Axis, bars, crosstab, shaded, shades, strip_table
from tymbal.report.markup import Html, bar, cautions, methods, note, number, page, section, table, tag, tiles
from tymbal.survey.history import HOUR_S, UNDATED, History, Tally, count_by_hour, count_history, date_text
from tymbal.survey.recording import Recording, SurveyInfo
from tymbal.survey.results import Results

_LISTED_FILES = 100
_SITES_ACROSS = 20  # beyond so many, and more than the classes, sites go down the page
MOST_PERIODS = 400  # columns of a chart by date; a year fits by the day
_LONGEST_GAP = 30  # periods without audio that are still drawn
_THIN = 0.25  # of the median period's audio; a rate from less sets no scale
_EARLY_DAYS = 7  # a site whose audio ends so long before the others' gets a caution
_DATE_LETTERS = {"day": 10, "week": 10, "month": 7, "year": 4}
_UNREVIEWED = (
    tag("b", "These detections are unreviewed machine output. "),
    "Some are false and some calls were missed, and detections do not count animals. To listen and give verdicts, run ",
    tag("code", "tymbal review ."),
    " in this report's folder.",
)
_TROUBLES = {
    "failed": ("Files that failed", "They are in no count, and the same command tries them again."),
    "duplicate": ("Duplicates", "Each repeats another file's sound and start time, which is counted once."),
    "narrow": ("Files too narrow for some classes", "They count only for the classes that they can hold."),
    "ok": ("Files scanned with a remark", "They count in full."),
}


class Calendar(NamedTuple):
    """The columns of a chart by date."""

    unit: str  # day, week, month or year
    firsts: NDArray[np.datetime64]  # each period's first day; of a long gap, only the first period is kept
    breaks: NDArray[np.bool_]  # the periods that stand for such a gap

    def periods_of(self, days: NDArray[np.int64]) -> NDArray[np.intp]:
        return np.searchsorted(self.firsts.astype(np.int64), days, "right") - 1


def write_report(results: Results, path: Path) -> None:
    """Write the page, whose counts are those of `history.csv`. The same results give the same bytes."""
    info, history = results.info, count_history(results)
    counted = [each for each in results.recordings if each.counted]
    statuses, folders = Counter(each.status for each in results.recordings), _folders(counted)
    by_site = history.tally.summed(history.site_of, len(history.sites))
    totals = by_site.detections.sum(axis=0)
    ranked = sorted(np.flatnonzero(history.sought | (totals > 0)).tolist(), key=lambda place: -totals[place])
    heard = [place for place in ranked if totals[place]]
    figures = {
        "Audio analysed": _length(sum(each.listened_s for each in counted) / HOUR_S),
        "Classes detected": f"{len(heard):,} of {len(ranked):,}",
        "Files that failed": f"{statuses['failed']:,}",
        "Duplicates": f"{statuses['duplicate']:,}",
        "Files too narrow": f"{statuses['narrow']:,}",
    }
    timed = history.dated()
    content = page(
        "survey",
        f"{count(totals.sum(), 'detection')} from {count(len(counted), 'recording')} "
        f"at {count(len(history.sites), 'site')}",
        _provenance(info, folders),
        tiles(figures.items()),
        cautions([_UNREVIEWED, *_of_a_search(info), *_left_out(counted, history)]),
        _by_species(info, by_site, ranked),
        _species_by_site(info, history.sites, by_site, heard) if heard else None,
        _over_time(results, timed, ranked) if len(timed.day_of) else None,
        _sites(history, by_site, counted, folders) if counted else None,
        methods(info.methods),
        _troubles(results.recordings),
    )
    path.write_bytes(content)


def _provenance(info: SurveyInfo, folders: dict[str, str]) -> Html:
    model = ["The model is ", tag("b", info.model_name), ", of"] if info.model_name else "The model is of"
    scanned = f" It scanned {some(dict.fromkeys(folders.values()))}." if folders else None
    return tag("p", model, f" the recipe {info.recipe}.", scanned, class_="provenance")


def _of_a_search(info: SurveyInfo) -> Iterator[str]:
    if info.round:
        yield (
            "These are the best matches of a search, spread over the recordings, so their numbers say little of how "
            f"often anything called. For that, scan the audio with {info.model_name}."
        )
    if info.similarities:
        yield f"The scores of {some(info.similarities)} are similarities to the examples, and not probabilities."


def _left_out(counted: Sequence[Recording], history: History) -> Iterator[str]:
    detections = history.tally.detections
    if (undated := history.day_of == UNDATED).any():
        yield (
            f"No clock time is known for {_length(history.effort_hours[undated].sum())} of audio, with "
            f"{count(detections[undated].sum(), 'detection')}. They are in the totals, but not in the charts."
        )
    if unheld := sum(each.detections for each in counted) - detections.sum():
        yield (
            f"Left out here and in history.csv: {count(unheld, 'detection')} in files too narrow to hold their class."
        )


def _by_species(info: SurveyInfo, by_site: Tally, ranked: Sequence[int]) -> Html:
    whole = Tally(*(part.sum(axis=0) for part in by_site))
    most = whole.detections.max(initial=1)
    columns: dict[str, Sequence[Any]] = {
        "Class": info.classes,
        "Detections": [bar(own / most, f"{own:,}") for own in whole.detections.tolist()],
        **({"Confirmed": [f"{own:,}" for own in whole.confirmed.tolist()]} if whole.confirmed.any() else {}),
        "Per hour analysed": list(map(number, whole.rates.tolist())),
        "Sites with any": [f"{own:,}" for own in np.count_nonzero(by_site.detections, axis=0).tolist()],
        "Threshold": ["" if own is None else f"{own:.3g}" for own in info.thresholds],
    }
    rows = ([column[place] for column in columns.values()] for place in ranked)
    remark = "A detection is a run of scores that reach the class's threshold in the scan."
    return section("By species", table(list(columns), rows), note(remark))


def _species_by_site(info: SurveyInfo, sites: Sequence[str], by_site: Tally, heard: list[int]) -> Html:
    names, counts, rates = [info.classes[at] for at in heard], by_site.detections[:, heard], by_site.rates[:, heard]
    shares = rates / np.max(rates, axis=0, where=~np.isnan(rates), initial=1e-12)
    if len(sites) <= max(len(names), _SITES_ACROSS):
        tables = crosstab("Class", names, sites, counts.T, shares.T)
    else:
        tables = crosstab("Site", sites, names, counts, shares)
    remark = (
        "Numbers are detections. The darkest cell of a class is the site with most of it per hour analysed. "
        "Hatching means no audio that could hold the class."
    )
    return section("Species by site", note(remark), tables)


def _over_time(results: Results, history: History, ranked: Sequence[int]) -> Iterator[Html]:
    """The three sections, from the dated rows of the history. `ranked` are the classes to chart, in order."""
    calendar = calendar_for(history.day_of)
    labels = [str(first)[: _DATE_LETTERS[calendar.unit]] for first in calendar.firsts]
    axis, remark = Axis(labels, np.flatnonzero(calendar.breaks).tolist()), _remark_on_dates(results, calendar, labels)
    yield section("Effort by site", _effort(history, calendar, axis), note(remark))

    classes = results.info.classes
    tally = history.tally.summed(calendar.periods_of(history.day_of), len(labels))
    spans = [_span(history.day_of[history.tally.detections[:, place] > 0]) for place in ranked]
    overall = _span(history.day_of[history.tally.detections.any(axis=1)])
    pairs = zip(_rates(tally, classes, ranked), [overall, *spans], strict=True)
    rows = ([name, strip, *span, peak] for (name, strip, peak), span in pairs)
    chart = strip_table("Class", axis, ["First", "Last", "Peak per hour"], rows)
    yield section("By date", _rate_keys(), chart, note(remark))

    first = results.info.day_starts_s // HOUR_S
    tally, axis = count_by_hour(results, first), Axis([f"{(first + hour) % 24:02}:00" for hour in range(24)])
    chart = strip_table("Class", axis, ["Peak per hour"], _rates(tally, classes, ranked))
    yield section("By hour of the day", _rate_keys(), chart, note("Each column is one hour, over all sites and dates."))


def _effort(history: History, calendar: Calendar, axis: Axis) -> Iterator[Any]:
    hours = history.effort_hours
    effort = np.zeros((len(history.sites), len(axis.labels)))
    np.add.at(effort, (history.site_of, calendar.periods_of(history.day_of)), hours)
    days = [history.day_of[(history.site_of == place) & (hours > 0)] for place in range(len(history.sites))]
    lasts = {site: int(own.max()) for site, own in zip(history.sites, days, strict=True) if len(own)}
    usual = sorted(lasts.values())[len(lasts) // 2] if lasts else 0
    if early := some(f"{site} ({date_text(last)})" for site, last in lasts.items() if last < usual - _EARLY_DAYS):
        yield cautions([f"The audio ends over a week before the usual last date ({date_text(usual)}) at: {early}."])
    shares = np.where(effort > 0, effort, np.nan) / np.maximum(effort.max(axis=1, keepdims=True), 1e-12)
    rows = (
        [site, shaded(shares[place], "soft"), *_span(days[place]), f"{len(days[place]):,}"]
        for place, site in enumerate(history.sites)
    )
    yield tag("p", shades("soft", "little audio", "the site's most"), _swatch("unheard", "no audio"), class_="keys")
    yield strip_table("Site", axis, ["First", "Last", "Dates"], rows)


def _rates(tally: Tally, classes: Sequence[str], ranked: Sequence[int]) -> Iterator[tuple[Any, Html, str]]:
    """A name, a strip and its peak rate for all classes together, and then for each. A strip is scaled to its peak."""
    hours, rates = tally.hours[:, list(ranked)], tally.rates[:, list(ranked)]
    most = hours.max(axis=1, initial=0)
    together = np.where(most > 0, np.nansum(rates, axis=1), np.nan)
    peak = _peak(together, most)
    yield tag("b", "All classes"), bars(together / (peak or 1), "blue"), number(peak)
    for place, own_rates, own_hours in zip(ranked, rates.T, hours.T, strict=True):
        peak = _peak(own_rates, own_hours)
        yield classes[place], shaded(own_rates / (peak or 1), "blue"), number(peak)


def _peak(rates: NDArray[Any], hours: NDArray[Any]) -> float:
    """The highest rate, passing over periods with little audio unless only they have detections."""
    if not (listened := hours > 0).any():
        return np.nan
    solid = hours >= _THIN * np.median(hours[listened])
    return float(rates[solid].max() or rates[listened].max())


def _span(days: NDArray[np.int64]) -> list[str]:
    return [date_text(int(days.min())), date_text(int(days.max()))] if len(days) else ["\N{EN DASH}"] * 2


def _remark_on_dates(results: Results, calendar: Calendar, labels: Sequence[str]) -> str:
    remark = f"Each column is one {calendar.unit}{', from Monday' * (calendar.unit == 'week')}."
    if results.info.day_starts_s:
        remark += f" A date runs from {results.info.day_starts} on that day to {results.info.day_starts} on the next."
    if gaps := some(f"{labels[at - 1]} to {labels[at + 1]}" for at in np.flatnonzero(calendar.breaks).tolist()):
        remark += f" The axis is cut (//) at long gaps: {gaps}."
    zones = {each.start_time.tzinfo for each in results.recordings if each.counted and each.start_time}
    named = some(sorted({str(zone) if zone else "a zone that is not known" for zone in zones}))
    if results.info.time_zone or any(results.info.clock_shifts_s.values()) or any(results.info.clock_zones.values()):
        return f"{remark} Times are in {named}, after your corrections to the recorders' clocks."
    return f"{remark} Times are as each recorder's clock showed them, in {named}, and may not be local time."


def _rate_keys() -> Html:
    keys = shades("blue", "few", "the row's peak rate"), _swatch("wash", "none"), _swatch("unheard", "no audio")
    return tag("p", keys, class_="keys")


def _swatch(style: str, meaning: str) -> Html:
    return tag("span", tag("i", class_=style), meaning)


def calendar_for(days: NDArray[np.int64]) -> Calendar:
    """The shortest periods of which few enough cover these days."""
    dates = np.unique(days).astype("datetime64[D]")
    # NumPy's weeks start on Thursday, three days after ours.
    for unit, shift in [("day", 0), ("week", 3), ("month", 0), ("year", 0)]:
        kind = f"datetime64[{unit[0].upper()}]"
        used = np.unique((dates + shift).astype(kind)).astype(np.int64).tolist()
        drawn = [used[0]]
        for period in used[1:]:
            after = drawn[-1] + 1
            drawn += [after, period] if period - after > _LONGEST_GAP else range(after, period + 1)
        if len(drawn) <= MOST_PERIODS:
            break
    return Calendar(unit, np.array(drawn).astype(kind).astype("datetime64[D]") - shift, np.diff(drawn, append=0) > 1)


def _sites(history: History, by_site: Tally, counted: Sequence[Recording], folders: dict[str, str]) -> Html:
    recordings = Counter(each.site for each in counted)
    hours = np.bincount(history.site_of, history.effort_hours, len(history.sites)).tolist()
    rows = (
        [site, folders[site], f"{recordings[site]:,}", _length(own_hours), f"{own.sum():,}", np.count_nonzero(own)]
        for site, own_hours, own in zip(history.sites, hours, by_site.detections, strict=True)
    )
    return section("Sites", table(["Site", "Folder", "Recordings", "Audio", "Detections", "Classes"], rows, words=2))


def _folders(counted: Sequence[Recording]) -> dict[str, str]:
    """For each site, the folder that holds all its recordings, as the user gave it; failing that, several."""
    held: dict[str, set[str]] = defaultdict(set)
    for each in counted:
        held[each.site].add(os.path.dirname(each.name) or os.path.dirname(each.path))  # noqa: PTH120
    folders = {site: some(sorted(own)) for site, own in held.items()}
    for site, own in held.items():
        with suppress(ValueError):  # some are relative, or on another drive
            folders[site] = os.path.commonpath(own) or folders[site]
    return folders


def _troubles(recordings: Sequence[Recording]) -> Iterator[Html]:
    troubled = [each for each in recordings if each.reason or each.status != "ok"]
    for status, (title, meaning) in _TROUBLES.items():
        if own := [each for each in troubled if each.status == status]:
            rows = ([each.name, each.reason] for each in own[:_LISTED_FILES])
            yield section(title, note(meaning), table(["File", "Reason"], rows, words=2, of=len(own), rest="files.csv"))


def _length(hours: float) -> str:
    scale, unit = (1, "h") if hours >= 1 else (60, "min") if hours >= 1 / 60 else (3600, "s")
    return f"{number(hours * scale)} {unit}"
