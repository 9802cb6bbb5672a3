"""The tables of other detectors, and what people add to them."""

import pytest

from tymbal._common.errors import DataError

RAVEN = "Selection|View|Channel|Begin Time (s)|End Time (s)"
BIRDNET = {
    "raven": (
        f"{RAVEN}|Common Name|Species Code|Confidence",
        ["1|Spectrogram 1|1|3|6|Tawny Owl|tawowl1|0.9", "2|Spectrogram 1|1|9|12|Tawny Owl|tawowl1|0.3"],
    ),
    "csv": (
        "Start (s)|End (s)|Scientific name|Common name|Confidence",
        ["3|6|Strix aluco|Tawny Owl|0.9", "9|12|Strix aluco|Tawny Owl|0.3"],
    ),
    "package": (
        "input|start_time|end_time|species_name|confidence",
        [
            '/old/a.wav|"00:00:03.00"|"00:00:06.00"|Strix aluco_Tawny Owl|0.9',
            '/old/a.wav|"00:00:09.00"|"00:00:12.00"|Strix aluco_Tawny Owl|0.3',
        ],
    ),
}
OWL, NOT_OWL = ("Tawny Owl", False), ("Tawny Owl", True)


def read(survey, text, name="a.txt", **options):
    labels = survey.add("a.wav", texts={name: text.replace("|", "\t")}).read(**options)
    return [*zip(labels["label"], labels.get("absent", [False] * len(labels)), strict=True)]


def edited(kind, *added):
    header, rows = BIRDNET[kind]
    return "\n".join(f"{line}|{more}" for line, more in zip([header, *rows], added, strict=True))


@pytest.mark.parametrize(
    ("name", "text", "label"),
    [
        ("a.BirdNET.results.txt", "3.0|6.0|Strix aluco, Tawny Owl|0.8", "Tawny Owl"),
        ("a.txt", "3.0|6.0|Dog, Dog|0.8", "Dog"),
        ("a.txt", "3.0|6.0|Warbler, Willow|0.8", "Warbler, Willow"),
        ("results.csv", "\n".join([BIRDNET["package"][0], BIRDNET["package"][1][0]]), "Tawny Owl"),
        ("a.txt", "3|6|Strix aluco_Tawny Owl (0.8)", "Tawny Owl"),
        ("a.csv", "common_name,start_time,end_time,confidence,label\nOwl,3,6,0.53,Strix aluco_Owl", "Owl"),
        ("id.csv", "IN FILE,OFFSET,DURATION,scientific_name,common_name,confidence\na.wav,3,3,A b,Owl,0.5", "Owl"),
        ("a_audacity.txt", "3|6|swathr (0.912)", "swathr"),
        ("a_scores.txt", "3.00|6.00|OVEN;0.912", "OVEN"),
        ("a.wav_scores.txt", "3,00|6,00|OVEN;0,912", "OVEN"),
        *(("a.txt", f"3|6|Tawny Owl{score}", "Tawny Owl") for score in [" 91%", " [0.9]", ": 0.91", "_0.91"]),
        ("scores.csv", "recording,name,start_time,end_time,score\na,OVEN,3,6,0.912", "OVEN"),
        (
            "a.HawkEars.selection.table.txt",
            f"{RAVEN}|Common Name|Species Code|Species|Confidence\n1|Spectrogram 1|1|3|6|Ovenbird|OVEN|OVEN|0.9",
            "Ovenbird",
        ),
        (
            "a_raven.txt",
            "Begin Time (s)|End Time (s)|Begin File|group|species|predicted_category|prob\n3|6|a.wav|ZEEP||ZEEP|0.9",
            "ZEEP",
        ),
        (
            "a_detections.csv",
            "start_sec,end_sec,filename,path,order,family,group,species,predicted_category,prob\n"
            "3,6,a.wav,/old/a.wav,Passeriformes,Turdidae,THSH,swathr,THSH,0.9",
            "THSH",
        ),
        ("a.wav.csv", "id,det_prob,start_time,end_time,class,class_prob\n0,0.7,3,6,Myotis,0.6", "Myotis"),
    ],
)
def test_a_machines_labels_are_names_and_are_reported(survey, name, text, label):
    survey.add("a.wav", texts={name: text.replace("|", "\t")})
    for source in "", name:
        assert survey.rows(source, "file label start end scope") == [("a.wav", label, 3, 6, "span")]
    assert survey.told("labels are a machine's guesses") == 2 and "group" not in survey.read()


def test_numbers_and_a_persons_confidence_are_no_scores(survey):
    names = ["tone 0.5", "type (2)", "song 1", "0.25"]
    assert read(survey, "\n".join(f"1|2|{name}" for name in names)) == [(name, False) for name in names]
    for grade in "3", "high", "0.75":
        assert read(survey, f"{RAVEN}|Species|Confidence\n1|Spectrogram 1|1|3|6|owl|{grade}") == [("owl", False)]
    assert not survey.notes


@pytest.mark.parametrize("kind", BIRDNET)
@pytest.mark.parametrize(
    ("added", "second"),
    [
        (["Annotation|Valid", "Tawny Owl|1", "Dog|0"], ("Dog", False)),
        (["Annotation|Valid", "Tawny Owl|1", "tawny owl|0"], NOT_OWL),
        (["Corrected species", "Tawny Owl", "Dog"], ("Dog", False)),
        (["Species", "Tawny Owl", "Dog"], ("Dog", False)),
        (["What I heard", "Tawny Owl", "Dog"], ("Dog", False)),
        (["Notes", "correct", "false positive"], NOT_OWL),
        (["Keep", "1", "0"], ("unknown", False)),
        (["Annotation", "yes", "no"], NOT_OWL),
        (["Correct?", "Y", "N"], NOT_OWL),
        (["Verdict", "right", "wrong"], NOT_OWL),
        (["Anna's check", "TP", "FP"], NOT_OWL),
        (["False positive", "FALSE", "TRUE"], NOT_OWL),
        (["Valid", "1", "?"], ("unknown", False)),
        (["Verified", "yes", "no"], ("unknown", False)),
    ],
    ids=str,
)
def test_a_person_overrules_the_machine(survey, kind, added, second):
    assert read(survey, edited(kind, *added)) == [OWL, second]
    assert survey.told("person's corrections") and not survey.told("guesses")


def test_a_corrected_copy_displaces_the_original_and_unchecked_rows_are_reported(survey):
    survey.add(texts={"a.BirdNET.txt": edited("csv", "", "", "").replace("|", "\t")})
    assert read(survey, edited("csv", "Valid", "", "0"), "a_checked.txt") == [OWL, NOT_OWL]
    assert survey.told("rows that nobody checked")


def test_a_species_may_be_given_by_another_of_its_names_or_by_a_chosen_column(survey):
    assert read(survey, edited("raven", "Manual ID", "tawowl1", "Dog")) == [OWL, ("Dog", False)]
    text = edited("raven", "Heard|Valid", "Tawny Owl|1", "Dog|0")
    assert read(survey, text, label_column="Heard") == [OWL, ("Dog", False)]
    assert read(survey, text, label_column="Species Code") == [("tawowl1", False), ("tawowl1", True)]


def test_other_names_and_runners_up_are_no_corrections(survey):
    assert read(survey, edited("csv", "Second species", "Dog", "Tawny Owl")) == [OWL, OWL]
    assert read(survey, "start|end|label|common name|species|score\n1|2|Tawny Owl|x|y|0.93") == [OWL]


def test_one_view_of_a_selection_may_carry_the_correction(survey):
    rows = [f"1|{view} 1|1|3|6|Tawny Owl|0.93|{own}" for view, own in [("Waveform", ""), ("Spectrogram", "Dog")]]
    assert read(survey, "\n".join([f"{RAVEN}|Common Name|Confidence|Annotation", *rows])) == [("Dog", False)]


def test_a_persons_own_table_may_reject_rows_too(survey):
    assert read(survey, "start|end|label|present\n1|2|Tawny Owl|1\n3|4|Tawny Owl|0") == [OWL, NOT_OWL]


@pytest.mark.parametrize(
    ("added", "cause"),
    [(["Valid", "1", "Dog"], "row 3: 'Valid' has 'Dog'"), (["Label", "song", "call"], "rename it 'Correction'")],
)
def test_what_is_ambiguous_is_refused(survey, added, cause):
    with pytest.raises(DataError, match=cause):
        read(survey, edited("csv", *added))
