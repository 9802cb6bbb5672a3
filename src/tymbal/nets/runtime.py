"""Running ONNX networks."""

import os
import threading
from functools import lru_cache
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from tymbal.errors import ModelError

_TILE_COLUMNS = 1024
_CUDA = "CUDAExecutionProvider"
_opening = threading.Lock()


def run(onnx: bytes, pictures: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """The network's outputs for (n, channels, height, width) pictures, on a GPU or the calling thread."""
    return open_session(onnx).run(None, {"pictures": np.ascontiguousarray(pictures, np.float32)})


def as_input(pictures: NDArray[Any]) -> NDArray[np.float32]:
    """Pictures as networks take them: grey levels are scaled to 0..1."""
    return pictures / np.float32(255) if pictures.dtype == np.uint8 else pictures.astype(np.float32, copy=False)


def cascade(onnx: bytes, picture: NDArray[np.float32], *, min_columns: int) -> NDArray[np.float32]:
    """Every tap averaged over time, keeping channels and rows apart, joined into one vector.

    A picture narrower than `min_columns` is repeated. A wide one is run in tiles, all of which count.
    """
    if picture.shape[1] < min_columns:
        picture = picture[:, np.arange(min_columns) % picture.shape[1]]
    tiles = np.array_split(picture, -(-picture.shape[1] // _TILE_COLUMNS), axis=1)
    pooled = [[_time_mean(tap) for tap in run(onnx, tile[None, None])] for tile in tiles]
    return np.mean([np.concatenate(taps) for taps in pooled], axis=0)


def _time_mean(tap: NDArray[np.float32]) -> NDArray[np.float32]:
    columns = tap.shape[-1]
    return tap.reshape(-1, columns) @ np.full(columns, 1 / columns, np.float32)


def open_session(onnx: bytes) -> onnxruntime.InferenceSession:
    with _opening:
        return _session(onnx)


def has_gpu() -> bool:
    return _CUDA in onnxruntime.get_available_providers()


def _providers() -> list[Any]:
    # Widths vary, and CUDA would otherwise time every algorithm for each new one.
    return [(_CUDA, {"cudnn_conv_algo_search": "HEURISTIC"})] * has_gpu() + ["CPUExecutionProvider"]


@lru_cache(maxsize=32)
def _session(onnx: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every width met
    options.log_severity_level = 4
    # Tensors that name another file find nothing there, so a model cannot make us read one.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    try:
        return onnxruntime.InferenceSession(onnx, options, providers=_providers())
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise ModelError(f"The model's network cannot be opened ({error}). Train it again.") from error
