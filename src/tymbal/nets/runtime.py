"""Running networks in ONNX Runtime, and audio encoders in LiteRT too."""

import functools
import os
import threading
from functools import lru_cache
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from tymbal._common.errors import DeviceError, ModelError, WeightsError, no_such
from tymbal._common.progress import log
from tymbal.nets.devices import CUDA_PROVIDER, chosen_device, runtime_has_cuda
from tymbal.nets.vetting import check_network, is_tflite

_TILE_COLUMNS = 1024  # a judgement: wider tiles take more memory, and narrower ones put more columns at an edge
_opening = threading.Lock()

# Other custom operators include TensorFlow's own, which can read and write files.
_TFLITE_CUSTOM_OPERATORS = (None, b"", b"AudioSpectrogram", b"Mfcc")

_interpreters = threading.local()


def run(onnx: bytes, pictures: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """The network's outputs for (n, channels, height, width) pictures, on a GPU or the calling thread."""
    return _infer(open_session(onnx), None, {"pictures": np.ascontiguousarray(pictures, np.float32)})


def as_input(pictures: NDArray[Any]) -> NDArray[np.float32]:
    """Pictures as networks take them: grey levels are scaled to 0..1."""
    return pictures / np.float32(255) if pictures.dtype == np.uint8 else pictures.astype(np.float32, copy=False)


def taps_by_tile(onnx: bytes, picture: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """The (channels, rows, frames) activations of taps of one size, joined, for each tile of a picture."""
    tiles = np.array_split(picture, -(-picture.shape[1] // _TILE_COLUMNS), axis=1)
    return [np.concatenate(run(onnx, tile[None, None]), axis=1)[0] for tile in tiles]


def open_session(onnx: bytes) -> onnxruntime.InferenceSession:
    with _opening:
        return _session(onnx, chosen_device())


@lru_cache(maxsize=32)
def _session(onnx: bytes, device: str) -> onnxruntime.InferenceSession:
    # A network in 8 bits stays on the CPU. CUDA would run it in floating point, and give other scores.
    if device in ("cpu", "mps") or b"QuantizeLinear" in onnx:
        return _open(onnx)
    if runtime_has_cuda():
        try:
            return _open_on_cuda(onnx, int(device.partition(":")[2] or 0))
        except (ModelError, DeviceError) as error:
            session = _open(onnx)  # raises if the network is at fault
            _warn_of_cpu(str(error.__cause__ or error).partition("\n")[0])
            return session
    if device != "auto":
        _warn_of_cpu("that needs the package onnxruntime-gpu in place of onnxruntime")
    return _open(onnx)


def _open_on_cuda(onnx: bytes, card: int) -> onnxruntime.InferenceSession:
    # Widths vary, and CUDA would otherwise time every algorithm for each new one. TF32 keeps only three digits.
    session = _open(onnx, (CUDA_PROVIDER, {"device_id": card, "cudnn_conv_algo_search": "HEURISTIC", "use_tf32": 0}))
    if CUDA_PROVIDER not in session.get_providers():
        raise DeviceError("it finds no card, or not the CUDA libraries that it was built for")
    return session


@functools.cache
def _warn_of_cpu(reason: str) -> None:
    log.warning(f"Trained networks run on the CPU, since ONNX Runtime cannot use the GPU ({reason}).")


def _open(onnx: bytes, *providers: Any) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every width met
    options.log_severity_level = 4
    # Tensors that name another file find nothing there, so a model cannot make us read one.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    try:
        # Its own fallback would print to standard output, where a table may be going.
        return onnxruntime.InferenceSession(onnx, options, [*providers, "CPUExecutionProvider"], enable_fallback=0)
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise ModelError(f"The model's network cannot be opened ({error}). Train it again.") from error


def _infer(session: onnxruntime.InferenceSession, outputs: list[str] | None, feed: dict[str, Any]) -> list[Any]:
    try:
        return session.run(outputs, feed)
    except Exception as error:
        if CUDA_PROVIDER not in session.get_providers():
            raise
        reason = str(error).partition("\n")[0]
        raise DeviceError(f"A network failed on the GPU ({reason}). Try again with --device cpu.") from error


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
    samples = window.reshape((1,) * (len(feed.shape) - 1) + (-1,))
    return _infer(session, [output or names[0]], {feed.name: samples})[0]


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
