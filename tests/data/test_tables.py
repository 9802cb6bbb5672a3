import contextlib
import io

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tymbal._common.errors import DataError, TymbalError
from tymbal.data import tables
from tymbal.data.labels import read_labels
from tymbal.data.spreadsheet import write_csv

CLEAN = "file,label,start,end\nb/a.wav,Mésange,0.5,1.25\nb.wav,NA,2,3\nc.wav,007,,\n"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "labels.csv"


def load(path, content, **options):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_labels(path, **options)


def workbook(**sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


ROWS = [["file", "label", "start", "end"], ["b/a.wav", "Mésange", 0.5, 1.25], [], ["b.wav", "NA", 2, 3.0]]
SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace("0.5;1.25", "0,5;1,25"),
    "quoted commas": CLEAN.replace("0.5,1.25", '"0,5","1,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "windows": CLEAN.replace("\n", "\r\n").replace("/", "\\"),
    "old mac": CLEAN.replace("\n", "\r").rstrip(),
    "synonyms": CLEAN.replace("file,label,start,end", "File Name,SPECIES,Begin Time (s),offset_s"),
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": CLEAN.replace("\n", ",,\n\n,,,\n"),
    "title": "Survey; spring, 2024\n\n" + CLEAN,
    "joined": CLEAN.replace("c.wav", "file,label,start,end\nc.wav"),
    "xlsx": workbook(notes=[["Read me"]], calls=[["Survey"], *ROWS, ["c.wav", "007"]]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(path, form):
    assert load(path, SAVED[form]).fillna(-1).to_numpy().tolist() == [
        [str(path.parent / "b" / "a.wav"), "Mésange", 0.5, 1.25],
        [str(path.parent / "b.wav"), "NA", 2, 3],
        [str(path.parent / "c.wav"), "007", -1, -1],
    ]


@given(
    label=st.text("abzéüÅñøß\u2019", min_size=1, max_size=12),
    encoding=st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_short_tables_are_decoded_rightly(path, label, encoding):
    assert load(path, f"file,label\na.wav,x{label}\n".encode(encoding)).label[0] == f"x{label}"


def test_unusual_utf8_is_not_taken_for_windows_text(path):
    assert load(path, "file,label\n0.wav,♂\n1.wav,ä\n").label.tolist() == ["♂", "ä"]


@pytest.mark.parametrize(("label", "encoding"), [("♂ song", "utf-8"), ("Ñandú", "cp1252"), ("Pöllö", "cp1252")])
def test_the_encoding_does_not_depend_on_how_natural_the_text_looks(path, label, encoding):
    text = "".join(f"{start}.500000\t{start + 1}.250000\t{label}\n" for start in range(5))
    assert tables.decode(path, text.encode(encoding), None) == text


def test_a_note_that_names_an_encoding_is_only_text(path):
    assert load(path, "# encoding: cp1252\nfile,label\na.wav,Gärdsmyg\n").label[0] == "Gärdsmyg"


def test_another_encoding_can_be_named(path):
    assert load(path, "file,label\na.wav,Зяблик".encode("cp1251"), encoding="cp1251").label[0] == "Зяблик"
    with pytest.raises(DataError, match="'klingon'"):
        load(path, CLEAN, encoding="klingon")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("file,label\n", "no rows"),
        ("file,label\na.wav,tit, great\n", "row 2: .*more cells"),
        ("file,label,\na.wav,tit, great\n", "row 2: .*more cells"),
        ("file,label,\na.wav,type,1\nb.wav,type,1\n", "row 2: .*more cells"),
        ("file,label,\na.wav,owl,\nb.wav,type,1\n", "row 3: .*more cells"),
        ('file,label,note\na.wav,x,\nb.wav,y,"odd\nc.wav,z,\n', "row 3: a quote"),
        (b"RIFF\0\0\0\0WAVE", "not a table"),
        (b"PK\3\4 cut", "not a readable xlsx"),
        (b"\xd0\xcf\x11\xe0", "Save it as xlsx"),
        (workbook(a=ROWS, b=ROWS), "'a', 'b' all hold labels"),
    ],
    ids=range(11),
)
def test_broken_tables_are_explained(path, content, cause):
    with pytest.raises(DataError, match=f"labels.csv.*{cause}"):
        load(path, content)


@pytest.mark.parametrize("limit", ["MAX_TABLE_BYTES", "MAX_ROWS", "MAX_COLUMNS"])
def test_size_limits(path, monkeypatch, limit):
    monkeypatch.setattr(tables, limit, 2)
    with pytest.raises(DataError, match="too large"):
        load(path, CLEAN)


@given(st.text('ab1.,;\t"\n\r -', max_size=60))
def test_any_text_gives_labels_or_a_data_error(path, text):
    with contextlib.suppress(DataError):
        assert load(path, "file,label,start,end\n" + text).label.all()


@given(st.text("=+-@'\",;1é", min_size=1, max_size=6))
def test_written_text_is_no_formula_and_reads_back(path, label):
    write_csv(pd.DataFrame({"file": ["-a.wav"], "label": [label], "score": [-0.5]}), path)
    assert pd.read_csv(path, dtype=str).label[0][0] not in "=+-@"
    assert path.read_bytes().endswith(b",-0.5\n")
    assert read_labels(path).iloc[0, :2].tolist() == [str(path.parent / "-a.wav"), label]


def test_accents_get_a_byte_order_mark_in_a_file_and_not_in_a_stream(path):
    write_csv(frame := pd.DataFrame({"file": ["a.wav"], "label": ["Mésange"]}), path)
    write_csv(frame, stream := io.StringIO())
    assert path.read_bytes().decode() == "\ufeff" + stream.getvalue() == "\ufefffile,label\na.wav,Mésange\n"
    assert pd.read_csv(path).equals(frame) and read_labels(path).label[0] == "Mésange"


def test_writing_no_rows_or_to_no_folder(tmp_path):
    write_csv(pd.DataFrame(columns=["file", "=x"]), text := io.StringIO())
    assert text.getvalue() == "file,'=x\n"
    (tmp_path / "file").touch()
    with pytest.raises(TymbalError, match="cannot be written"):
        write_csv(pd.DataFrame(), tmp_path / "file" / "a.csv")


def test_too_many_lines_are_refused_before_decoding(path, monkeypatch):
    monkeypatch.delattr(tables, "decode")
    with pytest.raises(DataError, match="too large"):
        load(path, b"\n" * (tables.MAX_ROWS + 2))


def test_a_workbooks_leading_zeros_are_kept(path):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in ["file", "label"], ["a.wav", 7], ["b.wav", 8]:
        book.active.append(row)
    book.active["B2"].number_format = "000"
    book.save(data)
    assert load(path, data.getvalue())["label"].tolist() == ["007", "8"]


@pytest.mark.parametrize("place", range(5))
def test_an_unnamed_index_may_stand_in_any_column(path, place):
    rows = [line.split(",") for line in CLEAN.splitlines()]
    for row, index in zip(rows, ["", "0", "7", "2"], strict=True):
        row.insert(place, index)
    assert load(path, "\n".join(map(",".join, rows))).equals(load(path, CLEAN))
