"""Finding pretrained weights, and turning them into a frozen ONNX trunk once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import xxhash

from tymbal._common.errors import WeightsError
from tymbal._common.extras import PYTORCH, lacking
from tymbal._common.files import digest_file, replacing
from tymbal._common.progress import log
from tymbal.nets.backbones import Backbone, is_safetensors

_HUB_FILE = "model.safetensors"
_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
_EXPORT_REVISION = 2


def find_weights(net: Backbone, place: Path | None = None) -> Path:
    """The weights' file: `place`, a file in the folder `place`, or else a download that is kept."""
    if place is None:
        return _download(net)
    if place.is_file():
        return place
    if not place.is_dir():
        raise WeightsError(f"{place}: no such file or folder. Give the weights of {net.name}.")
    stems = dict.fromkeys([net.name, net.weights.rpartition("/")[2].removesuffix(".pth")])
    names = [stem + ending for stem in stems for ending in (*_SUFFIXES, f"/{_HUB_FILE}")]
    for name in [*names, _HUB_FILE]:
        if (place / name).is_file():
            return place / name
    raise WeightsError(f"{place}: no weights for {net.name} here. {_advice(net)}")


def find_all(nets: Iterable[Backbone], place: Path | None = None) -> None:
    """Check that every network's weights are at hand, and name all that are not."""
    missing = []
    for net in nets:
        try:
            find_weights(net, place)
        except WeightsError as error:
            missing.append(str(error))
    if missing:
        raise WeightsError("\n".join(missing))


def frozen_trunk(net: Backbone, taps: tuple[str, ...], place: Path | None = None, *, quick: bool = False) -> bytes:
    """The network up to its taps, as ONNX; with `quick`, in 8 bits if the backbone is `quantisable`.

    The conversion is kept beside the hub's downloads.
    """
    path = find_weights(net, place)
    return _converted(net, taps, path, digest_file(path), quick and net.quantisable)


@lru_cache(maxsize=8)
def _converted(net: Backbone, taps: tuple[str, ...], path: Path, weights: str, int8: bool) -> bytes:
    from huggingface_hub import cached_assets_path

    recipe = repr((net.architecture, net.normalisation, taps, weights, int8, _EXPORT_REVISION))
    folder = cached_assets_path("tymbal", net.name, xxhash.xxh3_128_hexdigest(recipe.encode()))
    for kept in folder.glob("[!.]*.onnx"):
        if xxhash.xxh3_128_hexdigest(onnx := kept.read_bytes()) == kept.stem:
            return onnx
    log.info(f"Converting {net.name} to ONNX; this happens once.")
    onnx = _as_onnx(net, taps, path)
    if int8:
        from tymbal.nets.export import calibration_images, quantised

        onnx = quantised(onnx, calibration_images())
    with replacing(folder / f"{xxhash.xxh3_128_hexdigest(onnx)}.onnx") as temporary:
        temporary.write_bytes(onnx)
    return onnx


def _as_onnx(net: Backbone, taps: tuple[str, ...], path: Path) -> bytes:
    from tymbal.nets.export import to_onnx
    from tymbal.nets.mobilenet import can_build, mobilenet_onnx

    if can_build(net, taps) and is_safetensors(path):
        return mobilenet_onnx(net, taps, path)
    if advice := lacking(PYTORCH, f"{path}: reading these weights"):
        raise WeightsError(advice + "\nOr give them as a safetensors file." * can_build(net, taps))
    from tymbal.nets.trunk import Trunk

    return to_onnx(Trunk(net, taps, path), (1, 1, net.side_px, net.side_px))


def from_hub(name: str, advice: str, *, repo_id: str, filename: str, revision: str | None = None) -> Path:
    """A file from the Hugging Face hub. Once it is here, the network is not touched."""
    import huggingface_hub as hub

    kept = hub.try_to_load_from_cache(repo_id, filename, revision=revision)
    with _downloading(name, advice):
        return Path(kept if isinstance(kept, str) else hub.hf_hub_download(repo_id, filename, revision=revision))


def _download(net: Backbone) -> Path:
    if "://" not in net.weights:
        return from_hub(net.name, _advice(net), repo_id=net.weights, filename=_HUB_FILE)
    from huggingface_hub import cached_assets_path

    path = cached_assets_path("tymbal", net.name) / net.weights.rpartition("/")[2]
    if not path.exists():
        from torch.hub import download_url_to_file

        with _downloading(net.name, _advice(net)):
            download_url_to_file(net.weights, str(path), hash_prefix=path.stem.rpartition("-")[2])
    return path


@contextmanager
def _downloading(name: str, advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each HTTP client has its own family of errors
        cause = str(error).strip().partition("\n")[0]
        raise WeightsError(f"The weights of {name} did not download ({cause}). {advice}") from error


def _advice(net: Backbone) -> str:
    url = net.weights if "://" in net.weights else f"https://huggingface.co/{net.weights}/resolve/main/{_HUB_FILE}"
    return (
        f"Fetch {url}, save it in a folder as {net.name}{Path(url).suffix} and pass "
        "--set weights=FOLDER, or choose another network."
    )
