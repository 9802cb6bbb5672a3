import pickle

import numpy as np
import pandas as pd
import pytest
from signals import tone
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score

import tymbal

pytestmark = pytest.mark.usefixtures("rough_scanner")

LABELS = np.array([10, 2, 33] * 6)
SOUNDS = np.array([tone(100 * label, 0.2, seed=n) for n, label in enumerate(LABELS)])


def test_conventions():
    classifier = tymbal.Classifier(rate_hz=22050, options={"bands": 64})
    assert is_classifier(classifier)
    assert clone(classifier).get_params() == classifier.get_params()
    with pytest.raises(NotFittedError):
        classifier.predict(SOUNDS)
    assert classifier.fit(SOUNDS, LABELS) is classifier
    assert classifier.classes_.tolist() == [2, 10, 33]
    probabilities = classifier.predict_proba(list(SOUNDS))
    assert (classifier.classes_[probabilities.argmax(axis=1)] == LABELS).all()
    assert (pickle.loads(pickle.dumps(classifier)).predict_proba(pd.DataFrame(SOUNDS)) == probabilities).all()


def test_model_selection_on_arrays_and_paths(calls):
    search = GridSearchCV(tymbal.Classifier(rate_hz=22050), {"options": [{"fmin_hz": 9000}, None]}, cv=2)
    assert search.fit(SOUNDS, LABELS).best_params_ == {"options": None}
    table = pd.read_csv(calls)
    paths = table["file"].map(calls.parent.joinpath)
    scores = cross_val_score(tymbal.Classifier(), paths, table["label"], groups=table["group"], cv=GroupKFold(2))
    assert scores.min() > 0.5


def test_bad_input_is_an_error(tmp_path):
    classifier = tymbal.Classifier(rate_hz=22050)
    with pytest.raises(ValueError, match="18 clips but 3 labels"):
        classifier.fit(SOUNDS, LABELS[:3])
    with pytest.raises(tymbal.TymbalError, match=r"absent\.wav"):
        classifier.fit(SOUNDS, LABELS).predict([tmp_path / "absent.wav"])


def test_a_recipe_with_its_options_can_stand_for_the_name(calls):
    files = sorted(calls.parent.glob("[ow]*/*.wav"))
    fitted = tymbal.Classifier(tymbal.Recipe("fast", {"bands": 64})).fit(files, [file.parent.name for file in files])
    assert fitted.model_.info["choices"]["bands"] == 64
