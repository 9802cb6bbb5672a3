"""The pretrained networks, as a table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tymbal._common.errors import RecipeError, WeightsError, no_such

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_CENTRED = (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)
_TORCHVISION = "https://download.pytorch.org/models/"
_TIMM_RELEASES = "https://github.com/rwightman/pytorch-image-models/releases/download/"


@dataclass(frozen=True, kw_only=True)
class Backbone:
    """An architecture with its ImageNet weights. A tap is a module whose output is used as features."""

    name: str
    title: str
    paper: str  # as `methods.references` lists it
    architecture: str  # the library that builds it, and its name there
    arguments: tuple[tuple[str, Any], ...] = ()
    weights: str  # a repository on the Hugging Face hub, or a URL
    licence: str
    trunk_end: str = "global_pool"  # the module whose output feeds the dense layers
    features: str = "global_pool"  # the module whose output feeds the last layer
    dense: tuple[int, ...] = ()  # widths of the hidden dense layers
    side_px: int = 224
    quantisable: bool = False  # its features were measured to be as good in 8 bits
    normalisation: tuple[tuple[float, ...], tuple[float, ...]] = _IMAGENET
    middle: tuple[str, ...] = ()  # taps at a sixteenth of the input's size
    cascade: tuple[str, ...] = ()  # the taps of Xie and Zhu's Table 1
    first_block: tuple[str, ...] = ()  # the modules that match their 4 frozen layers of VGG16
    second_block: tuple[str, ...] = ()  # the further modules that are frozen with 7
    frozen: str = "0"  # their best number of frozen layers


BACKBONES = {
    row.name: row
    for row in [
        Backbone(
            name="mobilenetv2",
            title="MobileNetV2",
            paper="Sandler et al. 2018",
            architecture="timm/mobilenetv2_100",
            weights="timm/mobilenetv2_100.ra_in1k",
            licence="Apache-2.0",
            quantisable=True,
            middle=("blocks.3.0", "blocks.3.3", "blocks.4.2"),
            cascade=("blocks.5.0", "blocks.5.1", "blocks.5.2", "bn2"),
            first_block=("conv_stem", "bn1", "blocks.0"),
            second_block=("blocks.1",),
        ),
        Backbone(
            name="efficientnet_b0",
            title="EfficientNet-B0",
            paper="Tan and Le 2019",
            architecture="timm/efficientnet_b0",
            weights="timm/efficientnet_b0.ra_in1k",
            licence="Apache-2.0",
            middle=("blocks.3.0", "blocks.3.2", "blocks.4.2"),
            cascade=("blocks.3.2", "blocks.4.2", "blocks.5.3", "bn2"),
            first_block=("conv_stem", "bn1", "blocks.0"),
            second_block=("blocks.1",),
        ),
        Backbone(
            name="alexnet",
            title="AlexNet",
            paper="Krizhevsky et al. 2012",
            architecture="torchvision/alexnet",
            weights=_TORCHVISION + "alexnet-owt-7be5be79.pth",
            licence="BSD-3-Clause",
            trunk_end="features",
            features="classifier.5",
            dense=(4096, 4096),
            side_px=227,
        ),
        Backbone(
            name="googlenet",
            title="GoogLeNet",
            paper="Szegedy et al. 2015",
            architecture="torchvision/googlenet",
            weights=_TORCHVISION + "googlenet-1378be20.pth",
            licence="BSD-3-Clause",
            arguments=(("aux_logits", False), ("init_weights", False)),
            trunk_end="avgpool",
            features="avgpool",
            normalisation=_CENTRED,
        ),
        Backbone(
            name="vgg16",
            title="VGG16",
            paper="Simonyan and Zisserman 2015",
            architecture="timm/vgg16",
            weights="timm/vgg16.tv_in1k",
            licence="BSD-3-Clause",
            trunk_end="features",
            features="pre_logits",
            dense=(4096, 4096),
            cascade=("features.8", "features.15", "features.22", "features.29"),
            first_block=("features.0", "features.2"),
            second_block=("features.5", "features.7"),
            frozen="4",
        ),
        Backbone(
            name="vgg19",
            title="VGG19",
            paper="Simonyan and Zisserman 2015",
            architecture="timm/vgg19",
            weights="timm/vgg19.tv_in1k",
            licence="BSD-3-Clause",
            trunk_end="features",
            features="pre_logits",
            dense=(4096, 4096),
        ),
        Backbone(
            name="resnet50",
            title="ResNet-50",
            paper="He et al. 2016",
            architecture="timm/resnet50",
            weights="timm/resnet50.tv_in1k",
            licence="BSD-3-Clause",
            cascade=("layer1", "layer2", "layer3", "layer4"),
            first_block=("conv1", "bn1"),
            second_block=("layer1",),
        ),
        Backbone(
            name="inception_v3",
            title="Inception-v3",
            paper="Szegedy et al. 2016",
            architecture="timm/inception_v3",
            weights="timm/inception_v3.tv_in1k",
            licence="Apache-2.0",
            side_px=299,
            normalisation=_CENTRED,
        ),
        Backbone(
            name="xception",
            title="Xception",
            paper="Chollet 2017",
            architecture="timm/legacy_xception",
            weights=_TIMM_RELEASES + "v0.1-cadene/xception-43020ad28.pth",
            licence="Apache-2.0",
            side_px=299,
            normalisation=_CENTRED,
            cascade=("block3.rep.1", "block4.rep.1", "conv3"),
            first_block=("conv1", "bn1", "conv2", "bn2"),
            second_block=("block1",),
        ),
    ]
}


def names_with(taps: str = "trunk_end") -> list[str]:
    """The networks whose rows name these taps, which is what a recipe needs to offer them."""
    return [name for name, row in BACKBONES.items() if getattr(row, taps)]


def backbone(name: str) -> Backbone:
    if name not in BACKBONES:
        raise RecipeError(no_such("network", name, BACKBONES))
    return BACKBONES[name]


def is_safetensors(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(9)[8:] == b"{"


def unreadable_weights(path: Path) -> WeightsError:
    return WeightsError(f"{path}: not a safetensors or PyTorch weights file. Fetch it again.")


def wrong_weights(path: Path, net: Backbone, tensor: str) -> WeightsError:
    return WeightsError(
        f"{path}: these are not the weights of {net.name} ({tensor} is missing or has another shape). "
        f"They should be those of {net.weights}."
    )
