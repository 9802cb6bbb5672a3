"""Kernel regression as a network in 8 bits, which compares points with its landmarks several times as fast."""

import numpy as np
from numpy.typing import NDArray
from onnx import numpy_helper, parser

_Array = NDArray[np.float32]
_STEPS = 63  # on either side of 0; with all 8 bits, processors without VNNI would saturate and give other results
_GRAPH = """
<ir_version: 8, opset_import: ["": 18]>
regression (float[count, width] pictures) => (float[count, classes] scores) {
    points = QuantizeLinear(pictures, step, zero)
    products = MatMulInteger(points, landmarks, zero)
    floats = Cast<to = 1>(products)
    exponents = Mul(floats, factor)
    kernel = Exp(exponents)
    scores = MatMul(kernel, coefficients)
}
"""


def rounded(points: _Array, limit: float) -> _Array:
    """Points whose values lie within `limit` of 0, rounded as landmarks are. Fit the regression on these."""
    return np.rint(points * np.float32(_STEPS / limit)) * np.float32(limit / _STEPS)


def regression_onnx(landmarks: _Array, coefficients: _Array, gamma: float, limit: float) -> bytes:
    """Maps (count, width) points to `cosine_rbf(points, landmarks, gamma) @ coefficients`, for `rounded` landmarks."""
    constants = {
        "step": np.float32(limit / 127),
        "zero": np.uint8(128),
        "landmarks": np.rint(landmarks.T * (_STEPS / limit)).astype(np.int8),
        "factor": np.float32(gamma * limit / 127 * limit / _STEPS),
        "coefficients": (coefficients * np.exp(-gamma)).astype(np.float32),
    }
    model = parser.parse_model(_GRAPH)
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(own), name) for name, own in constants.items())
    return model.SerializeToString()
