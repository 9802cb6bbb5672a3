"""Running an audio encoder, in ONNX Runtime or LiteRT, and keeping any network from reaching outside itself."""

import functools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tymbal.errors import ModelError, WeightsError, no_such
from tymbal.nets.runtime import open_session

# The ways from an ONNX model to every node and tensor in it: for each message, its fields' numbers and messages.
_ONNX_FIELDS: dict[str, dict[int, str]] = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {4: "operator", 5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {13: "external data"},
}
# These hold compiled code for an accelerator, or the path of a file that does.
_COMPILED_OPERATORS = (b"EPContext", b"Snpe")
# Other custom operators include TensorFlow's own, which can read and write files.
_TFLITE_CUSTOM_OPERATORS = (None, b"", b"AudioSpectrogram", b"Mfcc")

_interpreters = threading.local()


def embed(network: bytes, output: str | None, window: NDArray[np.float32]) -> NDArray[np.float32]:
    """The embedding of one window of audio. One that comes for each frame is averaged over the frames."""
    found = (_run_tflite if _is_tflite(network) else _run_onnx)(network, output, window)
    return np.nan_to_num(found.reshape(-1, found.shape[-1]).mean(axis=0, dtype=np.float32), posinf=0, neginf=0)


def check_network(network: bytes) -> None:
    """Refuse a network that names other files or holds compiled code. TFLite is checked when it is opened."""
    if _is_tflite(network):
        return
    if network[4:8] == b"ORTM":
        raise ModelError("its network is in ONNX Runtime's own format, not plain ONNX")
    try:
        _check_onnx(memoryview(network), "model")
    except (IndexError, ValueError, RecursionError):
        raise ModelError("its network is damaged, or is neither ONNX nor TFLite") from None


def _is_tflite(network: bytes) -> bool:
    """No protocol buffer can start like this, so ONNX cannot pass for TFLite to escape its check."""
    return network[1:8] == b"\0\0\0TFL3" and network[0] % 4 == 0


def _check_onnx(message: memoryview, kind: str) -> None:
    for number, value in _nested(message):
        match _ONNX_FIELDS[kind].get(number):
            case "external data":
                raise ModelError("its network refers to other files")
            case "operator":
                if value in _COMPILED_OPERATORS:
                    raise ModelError("its network holds compiled code")
            case str(inner):
                _check_onnx(value, inner)


def _nested(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The length-delimited fields of a protocol buffer. Whatever another parser might read otherwise is an error."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        number, wire = divmod(tag, 8)
        if not 0 < number < 2**29 or wire not in (0, 1, 2, 5):
            raise ValueError
        if wire in (1, 5):
            at += 8 if wire == 1 else 4
        else:
            size, at = _varint(message, at)
            if wire == 2:
                yield number, message[at : at + size]
                at += size
    if at > len(message):
        raise ValueError


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for place in range(10):
        value |= (message[at + place] & 0x7F) << 7 * place
        if message[at + place] < 0x80:
            return value, at + place + 1
    raise ValueError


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
