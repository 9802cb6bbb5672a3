"""Other names and forms for times and labels, repeated rows, and case."""

import numpy as np
import pytest
import soundfile

import tymbal
from tymbal._common.errors import DataError
from tymbal.data.negatives import Declared

DAWN = "20240501_050000.wav"


@pytest.fixture
def load(survey):
    soundfile.write(survey.add(DAWN).root / DAWN, np.zeros(12_000), 1000)
    return lambda text, **options: survey.add(texts={"t.csv": text.replace("@", DAWN)}).rows("t.csv", **options)


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        *(
            (names, "3,3.5")
            for names in [
                *("start_offset_seconds,end_offset_seconds", "start_seconds,stop_seconds", "t_min,t_max", "t0,t1"),
                *("min_t,max_t", "From,To", "callStart,callEnd", "time_start,time_end", "Anfang,Ende", "t1,t2"),
            ]
        ),
        ("offset,duration", "3,0.5"),
        ("Start (s),Length (ms)", "3,500"),
        ("onset_ms,offset_ms", "3000,3500"),
        ("onset_ms,offset_ms", "3 000,3 500"),
        ("start_sample,end_sample", "3000,3500"),
        ("onset_sample,offset_sample,onset_s,offset_s", "1,2,3,3.5"),
        ("start,end", "0:03,0:03.5"),
        ("start,end", '00:00:03,"00:00:03,50"'),
        ("start,end", "0 days 00:00:03,3.5"),
        ("start,end", "05:00:03,05:00:03.5"),
        ("start,duration", "2024-05-01 05:00:03,0.5"),
        ("start_time,start_offset,end_offset", "2024-05-01 05:00:00,3,3.5"),
        ("start,end,File Offset (s)", "63,63.5,3"),
    ],
)
def test_times_by_any_name_in_any_unit(load, names, cells):
    assert load(f"filename,{names},label\n@,{cells},owl") == [(DAWN, "owl", 3, 3.5)]


@pytest.mark.parametrize(
    ("rows", "starts"),
    [
        ('@,12.125,13.75,a\n@,"1,234.5","1,236.25",a', [12.125, 1234.5]),
        ('@,"1,234",1235,a\n@,"1,236.25",1237,a', [1234, 1236.25]),
        ('@,"12,125",13,a\n@,1.234,"1.236,25",a', [12.125, 1234]),
    ],
)
def test_one_clear_number_settles_the_decimal_mark(load, rows, starts):
    assert load(f"file,start,end,label\n{rows}", columns="start") == [(start,) for start in starts]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,label,time\n@,a,3\n@,b,9", "'time' may give times"),
        ("file,label,alku,loppu\n@,a,3,4\n@,b,9,10", "'alku' and 'loppu' may give times"),
        ("file,label,owl start,owl end\n@,a,3,4", "may give times"),
        ("file,label,start (mm.ss),end (mm.ss)\n@,a,1.30,1.45", "has no colon"),
        ("file,label,start,end\n@,a,2024-05-01 04:00:00,2024-05-01 04:00:01", "lies before"),
        ("file,label,start,end\n@,a,2024-05-01T05:00:03Z,2024-05-01T05:00:04Z", "the zone of"),
        ("file,start,end,who\n@,3,4,wren", "has 'file', 'start', 'end', 'who'"),
        (",who,start,end\n0,e,3.0,3.5", "has 'who', 'start', 'end'"),
        ("file,start,end,owl,wren\n@,3,4,0.1,0.9", "--label-column"),
    ],
)
def test_what_looks_like_a_time_or_a_label_is_not_passed_over(load, text, cause):
    with pytest.raises(DataError, match=cause):
        load(text)


def test_facts_about_a_whole_file_are_no_times(load):
    text = "file,label,time,length,start_date,start_freq\n@,a,06:30,0:45,2024-05-01,900"
    assert load(text) == [(DAWN, "a", None, None)]


@pytest.mark.parametrize("header", ["take,Species eBird Code", "source_file,event_label", "recording,true_label"])
def test_other_names_for_files_and_labels(load, header):
    assert load(f"{header}\n{DAWN[:-4] if 'recording' in header else DAWN},owl") == [(DAWN, "owl", None, None)]


def test_das_tables_and_segments_without_labels(survey):
    texts = {"a_annotations.csv": ",name,start_seconds,stop_seconds\n0,e,3.0,3.5\n1,b,9.0,9.5\n2,c,,"}
    assert survey.add("a.wav", texts=texts).rows(columns="label start") == [("e", 3), ("b", 9)]
    survey.add(texts={"a_annotations.csv": "onset_s,offset_s\n3.0,3.5\n9.0,9.5"})
    assert survey.rows(columns="label start") == [("call", 3), ("call", 9)]


def test_dcase_tables(survey):
    survey.add("a.wav", texts={"a.csv": "Audiofilename,Starttime,Endtime,Q\na.wav,3,3.5,POS\na.wav,9,9.5,UNK"})
    assert survey.read().label.tolist() == survey.read(label_column="Q").label.tolist() == ["Q", "unknown"]
    assert survey.read(declared=Declared("owl")).label.tolist() == ["owl", "unknown"]
    survey.add(texts={"a.csv": "Audiofilename,Starttime,Endtime,GRN,SNG,By\na.wav,1,2,POS,UNK,Ann\na.wav,3,4,NEG,NEG"})
    assert survey.rows(columns="label start") == [("GRN", 1), ("unknown", 1), ("background", 3)]


@pytest.mark.parametrize(
    ("times", "cells", "audio"),
    [("onset_s,offset_s", "3,3.5", DAWN), ("onset_sample,offset_sample", "3000,3500", "None")],
)
def test_crowsettas_generic_table(load, times, cells, audio):
    text = f"label,{times},notated_path,annot_path,sequence,annotation\n1,{cells},{audio},/old/@.not.mat,0,0"
    assert load(text) == [(DAWN, "1", 3, 3.5)]


def test_an_event_counts_once_however_it_is_repeated(survey):
    texts = {
        "cluster.csv": "FOLDER,IN FILE,CHANNEL,OFFSET,DURATION,MANUAL ID\n,a.wav,0,3.1,0.2,owl\n,a.wav,0,9,0.5,wren",
        "events.csv": "file,start,end,label\na.wav,3.1004,3.3,Owl\na.wav,9,9.5,wren\na.wav,9,9.5,wren\na.wav,9,9.5,tit",
    }
    rows = survey.add("a.wav", texts=texts).rows(columns="label channel")
    assert rows == [("owl", 1), ("wren", 1), ("tit", None)] and survey.told("3 row(s) repeat others")
    assert "scope" not in survey.read()  # all of the recording was checked


def test_calls_in_other_bands_or_just_after_are_no_repeats(load):
    rows = ["@,1,2,a,100,200", "@,1,2,a,300,400", "@,3,3.002,a,1,2", "@,3.003,3.005,a,1,2"]
    assert len(load("\n".join(["file,start,end,label,low_hz,high_hz", *rows]))) == 4


def test_recordings_alike_that_hold_every_class_get_no_advice_on_rates(survey):
    for seed, name in enumerate("abc"):
        survey.add(texts={f"{name}.txt": "0.1\t0.3\towl\n0.6\t0.8\twren"})
        soundfile.write(survey.root / f"{name}.wav", np.random.default_rng(seed).normal(0, 0.1, 8000), 8000)
    found = tymbal.inspect(survey.root)
    assert found.rates.to_numpy().tolist() == [[8000, 3, 2]] and "rate" not in " ".join(found.problems)


def test_case_tells_syllables_apart_and_any_labels_when_asked(survey):
    survey.add("a.wav", texts={"a.txt": "1\t2\ta\n3\t4\tA\n5\t6\tPp\n7\t8\tPP"})
    assert survey.read().label.tolist() == ["a", "A", "Pp", "Pp"] and survey.told("--keep-case")
    assert survey.read(declared=Declared(keep_case=True)).label.tolist() == ["a", "A", "Pp", "PP"]
