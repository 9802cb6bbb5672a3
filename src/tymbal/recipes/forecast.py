"""A rough forecast of what fitting a graph will cost, from rates measured on one recent core."""

from collections.abc import Iterator, Sequence

from tymbal.descriptors import VISUAL
from tymbal.graph.node import Node, upstream
from tymbal.learners.heads import RetrainDense, TrainSmallCnn, TuneWhole
from tymbal.learners.playback import ChoosePlayback
from tymbal.learners.ridge import LANDMARKS, KernelRidge
from tymbal.learners.svm import CodebooklessSvm, RbfSvm
from tymbal.learners.tuning import Tune
from tymbal.nets.backbones import Backbone, backbone
from tymbal.recipes.plan import Cost
from tymbal.steps.described import Describe
from tymbal.steps.networks import Network
from tymbal.steps.views import Cascade, Segments

_GFLOPS = 100  # of one core, running a network
_TRAINING_GFLOPS = 30  # counted on the forward pass alone
_TRAINING_S_PER_PIXEL = 3e-7  # moving activations about, which is most of a light network's cost
_FITS = 1.8  # once without the validation clips, once with them


def forecast(output: Node, clips: int, pixels: float, networks: Sequence[Backbone] = ()) -> Cost:
    """The cost of fitting a graph, for this many clips with images of this many pixels.

    `networks` are those whose dense layers it retrains.
    """
    nodes = upstream([output])
    trunks = sum(map(len, {node.onnx for node in nodes if isinstance(node, Network | Cascade)}))
    return sum((cost for node in nodes for cost in _costs(node, clips, pixels, networks)), Cost(model_bytes=trunks))


def _costs(node: Node, clips: int, pixels: float, networks: Sequence[Backbone]) -> Iterator[Cost]:
    match node:
        case Cascade():
            yield Cost(once_s=clips * (1e-3 + 1.5e-7 * pixels), cache_bytes=clips * 1e4)
        case ChoosePlayback(encoder=encoder):
            size: float = len(dict(encoder)["network"])
            yield Cost(once_s=clips * 2e-9 * size, cache_bytes=clips * 2e4, model_bytes=size)
        case KernelRidge(families=families):
            landmarks = min(clips, LANDMARKS)
            yield Cost(fit_s=3e-8 * clips * landmarks * len(families), model_bytes=3200 * landmarks * len(families))
        case Describe(name=name):
            row = VISUAL[name]
            yield Cost(once_s=clips * pixels / 3 * row.ns_per_pixel * 1e-9, cache_bytes=clips * sum(row.widths) * 4)
        case RbfSvm(source=source) | CodebooklessSvm(source=source):
            widths = VISUAL[source.name].widths if isinstance(source, Describe) else (500,)
            settings, values = len(widths), max(widths)
            yield Cost(
                fit_s=_FITS * settings * (0.01 + 1.5e-7 * clips**2), model_bytes=clips * settings * min(values, 512) * 2
            )
        case RetrainDense(hidden=hidden, epochs=epochs):
            gflops = sum(net.gflops for net in networks) / len(networks)
            inputs = 25_088 if hidden else 2048
            weights = min(clips, inputs) * (inputs + 4096) + 4096**2 if hidden else inputs * 10
            yield Cost(
                once_s=clips * gflops / _GFLOPS,
                fit_s=_FITS * epochs * clips / 10 * (3e-4 + 7e-10 * weights),
                cache_bytes=clips * inputs * 4 + 5 * weights * 2,
                model_bytes=weights * 2,
            )
        case TuneWhole(pretrained=pretrained, epochs=epochs):
            net = backbone(pretrained.net)
            size = 5e8 if net.dense else 1e8
            yield Cost(
                fit_s=_FITS * epochs * clips * net.gflops / _TRAINING_GFLOPS, cache_bytes=5 * size, model_bytes=size
            )
        case Tune(pretrained=pretrained, schedule=schedule, copies=copies):
            net, examples = backbone(pretrained.net), clips * (1 + len(copies))
            pixels = 128 * node.pictures.columns if isinstance(node.pictures, Segments) else pixels
            gflops = net.gflops * pixels / net.side_px**2
            epochs = schedule.epochs if schedule.anneal else min(schedule.epochs, 3 * schedule.patience)
            size = 6e6 * net.gflops**0.7
            yield Cost(
                fit_s=0.8 * epochs * examples * (gflops / _TRAINING_GFLOPS + _TRAINING_S_PER_PIXEL * pixels),
                cache_bytes=2 * examples * pixels + 5 * size,
                model_bytes=size,
            )
        case TrainSmallCnn(epochs=epochs):
            yield Cost(fit_s=_FITS * epochs * clips * 4e-3, cache_bytes=clips * pixels / 4 + 4e7, model_bytes=8e6)
