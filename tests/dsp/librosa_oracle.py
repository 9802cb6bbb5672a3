"""Call librosa in a process without Numba, whose work on importing librosa takes 20 s on a fresh install."""

import pickle
import subprocess
import sys

_PROGRAM = """
import operator, pickle, sys, unittest.mock
sys.modules["numba"] = unittest.mock.MagicMock()
import librosa
function = operator.attrgetter(sys.argv[1])(librosa)
pickle.dump([function(**arguments) for arguments in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
"""


def librosa_results(name, calls):
    """What a function that needs no compiled code returns for each dictionary of arguments."""
    command = [sys.executable, "-c", _PROGRAM, name]
    output = subprocess.run(command, input=pickle.dumps(calls), stdout=subprocess.PIPE, check=True).stdout
    return pickle.loads(output)
