"""Running an audio encoder, in ONNX Runtime or LiteRT."""

import functools
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tymbal.errors import ModelError, WeightsError, no_such
from tymbal.nets.runtime import open_session
from tymbal.nets.vetting import check_network, is_tflite

# Other custom operators include TensorFlow's own, which can read and write files.
_TFLITE_CUSTOM_OPERATORS = (None, b"", b"AudioSpectrogram", b"Mfcc")

_interpreters = threading.local()


def embed(network: bytes, output: str | None, window: NDArray[np.float32]) -> NDArray[np.float32]:
    """The embedding of one window of audio. One that comes for each frame is averaged over the frames."""
    found = (_run_tflite if is_tflite(network) else _run_onnx)(network, output, window)
    return np.nan_to_num(found.reshape(-1, found.shape[-1]).mean(axis=0, dtype=np.float32), posinf=0, neginf=0)


_check_once = functools.lru_cache(maxsize=4)(check_network)


def _run_onnx(network: bytes, output: str | None, window: NDArray[np.float32]) -> NDArray[Any]:
    _check_once(network)  # so that no model is trained which would then be refused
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
    model = Model.GetRootAs(content)
    operators = [model.OperatorCodes(place).CustomCode() for place in range(model.OperatorCodesLength())]
    if custom := [name for name in operators if name not in _TFLITE_CUSTOM_OPERATORS]:
        raise ModelError(f"The network uses the custom operator {bytes(custom[0])[:40]!r}, which is not run.")
    if getattr(model, "ExternalBufferGroupsLength", int)():  # older LiteRT has no such thing
        raise ModelError("The network refers to other files, which are not read.")
    graph = model.Subgraphs(0)
    if output:
        names = [graph.Tensors(place).Name().decode() for place in range(graph.TensorsLength())]
        if output not in names:
            raise WeightsError(no_such("tensor", output, names[-10:]))
        graph.OutputsAsNumpy()[0] = names.index(output)
    interpreter = Interpreter(model_content=bytes(content), num_threads=1)
    interpreter.allocate_tensors()
    return interpreter
