"""Writing the methods paragraph from a graph, its recipe and the weights that it holds."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tymbal._common.wording import count
from tymbal.descriptors import VISUAL
from tymbal.graph.node import Node, upstream
from tymbal.models.methods.references import with_references
from tymbal.models.methods.sentences import DEFAULTS, SENTENCES
from tymbal.nets.backbones import BACKBONES
from tymbal.nets.encoders import known_by_file_name, known_by_settings


def methods_of_model(root: Node, classes: Sequence[str], info: Mapping[str, Any]) -> str:
    """The paragraph for a trained model, from its `Model.info`, and then the references."""
    program = f"tymbal {info.get('tymbal', '')}".strip()
    choices = info.get("choices", {})
    sentences = [
        f"A classifier of {count(len(classes), 'class')} was trained{_data(info)} with {program}, "
        f'using the recipe "{info["recipe"]}".',
        *_band(choices.get("fmin_hz"), choices.get("fmax_hz")),
        *_method(info["recipe"], root, info.get("licences", {}), info.get("similarities", ())),
    ]
    return with_references(" ".join(sentences))


def methods_of_recipe(recipe: str, output: Node, licences: Mapping[str, str], protocol: str, grouping: str) -> str:
    """The paragraph for a recipe that was cross-validated, from its `Plan`, and then the references."""
    from importlib.metadata import version

    sentences = [
        f'A classifier was trained with tymbal {version("tymbal")}, using the recipe "{recipe}".',
        *_method(recipe, output, licences),
        f"It was evaluated by {protocol}, and all that it learns was fitted on each split's training part alone.",
        f"Kept on one side of each split: {grouping}.",
    ]
    return with_references(" ".join(sentences))


def _data(info: Mapping[str, Any]) -> str:
    if not (examples := info.get("calls") or info.get("clips")):
        return ""
    groups = f" from {count(info['groups'], 'group')}" if info.get("groups") else ""
    return f" on {count(examples, 'annotated call' if info.get('calls') else 'labelled clip')}{groups}"


def _band(fmin_hz: object, fmax_hz: object) -> Iterator[str]:
    if isinstance(fmin_hz, int | float) and isinstance(fmax_hz, int | float):
        yield f"Sound was analysed from {fmin_hz:,.0f} to {fmax_hz:,.0f} Hz."


def _method(recipe: str, root: Node, licences: Mapping[str, str], uncalibrated: Sequence[str] = ()) -> Iterator[str]:
    """The pretrained weights are known by the keys of `licences`."""
    nodes = upstream([root])
    facts = {node.kind for node in nodes} | _options(recipe)
    yield from (sentence for sentence, when in SENTENCES.items() if when & facts)
    described = {node.settings["name"] for node in nodes if node.kind == "Describe"}
    if textures := [f"{row.title} ({row.paper})" for name, row in VISUAL.items() if name in described]:
        yield f"The features of the images were {_listed(textures)}."
    networks = {row.weights: f"{row.title} ({row.paper})" for row in BACKBONES.values()}
    if used := [networks[name] for name in licences if name in networks]:
        subject = "The backbone was" if len(used) == 1 else "The backbones were"
        yield f"{subject} {_listed(used)}, pretrained on ImageNet (Deng et al. 2009)."
    if encoders := [*_encoders(nodes, licences)]:
        yield f"The features included embeddings from {_listed(encoders)}."
    if uncalibrated:
        yield f"The scores of {_listed(uncalibrated)} are similarities, and were not calibrated as probabilities."
    else:
        yield "Scores were calibrated as probabilities on examples held out from fitting."


def _options(recipe: str) -> set[str]:
    """The facts in a recipe as a model records it.

    >>> sorted(_options("xie2023 augment=pitch,mixup"))
    ['augment=mixup', 'augment=pitch', 'classifier=svm', 'recipe=xie2023']
    """
    name = recipe.partition(" ")[0]
    options = DEFAULTS.get(name, {}) | dict(re.findall(r" (\w+)=(\S+)", recipe)) | {"recipe": name}
    return {f"{key}={value}" for key, values in options.items() for value in values.split(",")}


def _encoders(nodes: Sequence[Node], licences: Mapping[str, str]) -> Iterator[str]:
    """An encoder is a family of features, named after its file, whose weights have a licence. They come last."""
    named = [(node.settings.get("names", ()), node.settings.get("families", ())) for node in nodes]
    if any(node.kind in ("BestCall", "BestMatch") for node in nodes):
        # These models' encoders have no names, but are in the order of the licences.
        rescorers = [node for node in nodes if node.kind in ("Embed", "Rescore", "EmbedWindows")]
        named = [(list(licences)[len(licences) - len(rescorers) :], rescorers)]
    for names, families in named:
        for name, family in zip(names, families[-len(names) :], strict=False):
            if name in licences:
                settings = dict(family.settings.get("encoder", family.settings))  # before fitting, or after
                settings.setdefault("window", settings.get("length"))
                known = known_by_file_name(name) or known_by_settings(settings, licences[name])
                yield f"{known.title} ({known.paper})" if known else f"the pretrained audio encoder {name}"


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
