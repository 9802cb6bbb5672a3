"""Pretrained audio encoders: which are known, and how a user names one."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tymbal._common.errors import RecipeError, WeightsError, no_such
from tymbal._common.wording import named_apart
from tymbal.nets.vetting import output_names
from tymbal.nets.weights import from_hub

_SETTING = re.compile(r",\s*(\w+)\s*=([^,]*)$")
_FORM = "FILE,rate_hz=32000,window_s=5,output=embedding"
_LOCATION_MODELS = re.compile(r"birdnet[^/]*(geomodel|mdata)[^/]*$|/geo-models/v[\d.]+/\w+/[^/]*$")


@dataclass(frozen=True)
class Encoder:
    """An ONNX or TFLite network that takes (1, samples) audio.

    Parameters
    ----------
    file
    rate_hz, window_s
        The sample rate and length of its input.
    output
        The name of the tensor that holds the embedding; the first output by default.
    peak
        If given, each window has its mean taken off and its peak scaled to this.
    licence
        That of the weights, to be recorded in the model.
    """

    file: str | os.PathLike[str]
    rate_hz: int
    window_s: float
    output: str | None = None
    peak: float | None = None
    licence: str = "not stated"

    def __post_init__(self) -> None:
        if not (100 <= self.rate_hz <= 1_000_000 and 16 <= self.rate_hz * self.window_s <= 1e7):
            raise RecipeError(f"{self.file}: rate_hz={self.rate_hz} and window_s={self.window_s} are out of range.")


@dataclass(frozen=True)
class Known:
    """A published encoder, whose settings need not be given."""

    title: str
    paper: str  # as `methods.references` lists it
    encoder: Encoder
    paths: str  # a regular expression for the end of its path, in lower case and with forward slashes
    hub: dict[str, str] = field(default_factory=dict)  # where the Hugging Face hub has it, if it does
    other_output: str | None = None  # what some releases call the encoder's `output`


# The `birdnet` package names its files by precision and checksum, in a folder for each version.
KNOWN = {
    "perch2": Known(
        "Perch 2.0",
        "van Merriënboer et al. 2025",
        Encoder("perch_v2_no_dft.onnx", 32_000, 5, "embedding", peak=0.25, licence="Apache-2.0"),
        r"perch_v2[^/]*\.onnx",
        {"repo_id": "justinchuby/Perch-onnx", "revision": "da88bf8c37c0b3068fc706fe509f633b9fbd28c1"},
    ),
    "birdnet2.4": Known(
        "BirdNET 2.4",
        "Kahl et al. 2021",
        Encoder(
            "BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite", 48_000, 3, "model/GLOBAL_AVG_POOL/Mean", None, "CC-BY-NC-SA-4.0"
        ),
        r"(birdnet[^/]*v2\.4(_model|_tflite[^/]*/audio-model)|acoustic-models/v2\.4/tf/model-)[^/]*\.tflite",
    ),
    "birdnet3.0-preview": Known(
        "a preview of BirdNET+ 3.0",
        "Kahl et al. 2021",
        Encoder("the ONNX file of a preview of BirdNET+ 3.0", 32_000, 3, "embeddings", licence="CC-BY-SA-4.0"),
        r"(birdnet[^/]*v3\.0[^/]*preview[^/]*|model-(fp32-999bb627e895|fp16-b42679c722f8))\.onnx",
        other_output="embeddings_out",
    ),
    "birdnet3.0": Known(
        "BirdNET+ 3.0",
        "Kahl et al. 2021",
        Encoder("the ONNX file of BirdNET+ 3.0", 32_000, 3, "embeddings", licence="Apache-2.0"),
        r"birdnet[^/]*v3\.0[^/]*\.onnx",
        other_output="embeddings_out",
    ),
}


def find_encoder(given: Encoder | str | os.PathLike[str]) -> Encoder:
    """The encoder for a known name, a known file, or `FILE,KEY=VALUE,...`; `like=NAME` borrows a known one's."""
    if isinstance(given, Encoder):
        text, settings = os.fspath(given.file), {key: value for key, value in vars(given).items() if key != "file"}
    else:
        text, settings = _split(os.fspath(given))
    if text in KNOWN:
        known = KNOWN[settings.setdefault("like", text)]
        if not known.hub:
            raise WeightsError(f"{text} cannot be downloaded. Give the path of {known.encoder.file} instead.")
        advice = f"Fetch {known.encoder.file} from huggingface.co/{known.hub['repo_id']} and give its path."
        text = str(from_hub(text, advice, filename=str(known.encoder.file), **known.hub))
    path = Path(text).expanduser()
    if not path.is_file():
        raise WeightsError(f"{path}: no such file. {no_such('encoder', text, KNOWN)}")
    if (like := settings.pop("like", None)) and like not in KNOWN:
        raise RecipeError(no_such("encoder", like, KNOWN))
    if _LOCATION_MODELS.search(path.absolute().as_posix().lower()):
        raise WeightsError(
            f"{path}: this is BirdNET's model of locations, which takes no audio. Give its acoustic one."
        )
    if similar := KNOWN[like] if like else known_by_file_name(path.absolute().as_posix()):
        if similar.other_output and similar.other_output in output_names(path.read_bytes()):
            settings.setdefault("output", similar.other_output)
        return replace(similar.encoder, file=path, **settings)
    if not {"rate_hz", "window_s"} <= set(settings):
        raise RecipeError(f"{path}: say what this encoder takes, as {_FORM}, or as FILE,like={'|'.join(KNOWN)}.")
    return Encoder(path, **settings)


def known_by_file_name(name: str) -> Known | None:
    """The first known encoder that fits a file's name, or its path with forward slashes."""
    return next((known for known in KNOWN.values() if re.search(f"(^|/){known.paths}$", name.lower())), None)


def known_by_settings(settings: Mapping[str, Any], licence: str) -> Known | None:
    """The known encoder that a renamed file was said to be `like`, from the settings of its step in a model."""
    found = [*map(settings.get, ["rate_hz", "window", "peak"]), licence]
    for known in KNOWN.values():
        own = known.encoder
        same_output = settings.get("output") in (own.output, known.other_output or own.output)
        if same_output and found == [own.rate_hz, round(own.rate_hz * own.window_s), own.peak, own.licence]:
            return known
    return None


def by_name(encoders: Sequence[Encoder]) -> dict[str, Encoder]:
    return dict(zip(named_apart(Path(encoder.file).name for encoder in encoders), encoders, strict=True))


def _split(text: str) -> tuple[str, dict[str, Any]]:
    kinds = {"rate_hz": int, "window_s": float, "output": str, "peak": float, "licence": str, "like": str}
    settings = {}
    while found := _SETTING.search(text):
        text, key, value = text[: found.start()], found[1], found[2].strip()
        if key not in kinds:
            raise RecipeError(no_such("encoder setting", key, kinds))
        try:
            settings[key] = kinds[key](value)
        except ValueError:
            raise RecipeError(f"The encoder's {key} is {value!r}. Write it as in {_FORM}.") from None
    return text, settings
