"""Keeping a network in a model file from reaching outside itself."""

from collections.abc import Iterator

from tymbal._common.errors import ModelError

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


def check_network(network: bytes) -> None:
    """Refuse a network that names other files or holds compiled code. TFLite is checked when it is opened."""
    if is_tflite(network):
        return
    if network[4:8] == b"ORTM":
        raise ModelError("its network is in ONNX Runtime's own format, not plain ONNX")
    try:
        _check_onnx(memoryview(network), "model")
    except (IndexError, ValueError, RecursionError):
        raise ModelError("its network is damaged, or is neither ONNX nor TFLite") from None


def is_tflite(network: bytes) -> bool:
    """No protocol buffer can start like this, so ONNX cannot pass for TFLite to escape its check."""
    return network[1:8] == b"\0\0\0TFL3" and network[0] % 4 == 0


def output_names(onnx: bytes) -> list[str]:
    """The names of a network's outputs, without the cost of opening it. A damaged one has none."""
    found = [memoryview(onnx)]
    try:
        for field in 7, 12, 1:  # the model's graph, its outputs, their names
            found = [value for message in found for number, value in _nested(message) if number == field]
        return [str(name, "utf-8") for name in found]
    except (IndexError, ValueError):
        return []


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
