import pickle
import subprocess
import sys

import pytest

_LIBROSA = """
import operator, pickle, sys, unittest.mock
sys.modules["numba"] = unittest.mock.MagicMock()
import librosa
while sys.stdin.buffer.peek(1):
    name, calls = pickle.load(sys.stdin.buffer)
    pickle.dump([operator.attrgetter(name)(librosa)(**arguments) for arguments in calls], sys.stdout.buffer)
    sys.stdout.flush()
"""


@pytest.fixture(scope="session")
def librosa_results():
    """Gives what a function of librosa's that needs no compiled code returns for each dictionary of arguments.

    It runs in a process without Numba, whose work on importing librosa takes 20 s on a fresh install.
    """
    with subprocess.Popen([sys.executable, "-c", _LIBROSA], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as librosa:

        def call(name, calls):
            librosa.stdin.write(pickle.dumps((name, calls)))
            librosa.stdin.flush()
            return pickle.load(librosa.stdout)

        yield call
