"""Running an audio encoder, in ONNX Runtime or LiteRT."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tymbal.errors import WeightsError, no_such
from tymbal.nets.runtime import open_session

_interpreters = threading.local()


def embed(network: bytes, output: str | None, window: NDArray[np.float32]) -> NDArray[np.float32]:
    """The embedding of one window of audio. One that comes for each frame is averaged over the frames."""
    found = (_run_tflite if network[4:8] == b"TFL3" else _run_onnx)(network, output, window)
    return np.nan_to_num(found.reshape(-1, found.shape[-1]).mean(axis=0, dtype=np.float32), posinf=0, neginf=0)


def _run_onnx(network: bytes, output: str | None, window: NDArray[np.float32]) -> NDArray[Any]:
    session = open_session(network)
    names, feed = [own.name for own in session.get_outputs()], session.get_inputs()[0]
    if output not in (None, *names):
        raise WeightsError(no_such("output", str(output), names))
    return session.run([output or names[0]], {feed.name: window.reshape((1,) * (len(feed.shape) - 1) + (-1,))})[0]


def _run_tflite(network: bytes, output: str | None, window: NDArray[np.float32]) -> NDArray[Any]:
    opened = vars(_interpreters)
    if (network, output) not in opened:
        opened[network, output] = _open_tflite(network, output)  # type: ignore[index]
    interpreter = opened[network, output]  # type: ignore[index]
    feed = interpreter.get_input_details()[0]
    interpreter.set_tensor(feed["index"], window.reshape(feed["shape"]))
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def _open_tflite(network: bytes, output: str | None) -> Any:
    """An interpreter whose first output is the named tensor, which is faster than keeping every tensor."""
    from ai_edge_litert.interpreter import Interpreter
    from ai_edge_litert.schema_py_generated import Model

    content = bytearray(network)
    graph = Model.GetRootAs(content).Subgraphs(0)
    if output:
        names = [graph.Tensors(place).Name().decode() for place in range(graph.TensorsLength())]
        if output not in names:
            raise WeightsError(no_such("tensor", output, names[-10:]))
        graph.OutputsAsNumpy()[0] = names.index(output)
    interpreter = Interpreter(model_content=bytes(content), num_threads=1)
    interpreter.allocate_tensors()
    return interpreter
