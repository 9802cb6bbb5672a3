"""Each visual descriptor against its peer, on one zone of a spectrogram and one thread."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from timing import best_seconds

from tymbal import descriptors

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from descriptors import visual_references as plain

ZONE = (513, 143)  # a third of five seconds at 22,050 Hz, with a window of 1,024 and a hop of 256
NAMES = ("lbp_hf", "elhf", "ric_lbp", "mlpq", "lpq_ensemble", "hasc", "ahp", "letrist", "clm", "gabor")
PLAIN = "NumPy and SciPy"


def rows(scale: int) -> Iterator[tuple[str, str, float, float]]:
    """Yield each descriptor's name, its peer's name, our seconds and the peer's."""
    image = plain.spectrogram_like((ZONE[0], scale * ZONE[1]))
    filters = descriptors.learn_bsif_filters(descriptors.bsif_patches(image, 2000))
    pairs = [
        ("lbp", "scikit-image", descriptors.lbp, plain.scikit_image_lbp),
        *((name, PLAIN, getattr(descriptors, name), getattr(plain, name)) for name in NAMES),
        ("gabor, coarse", PLAIN, partial(descriptors.gabor, coarse=True), plain.gabor),
        ("bsif", PLAIN, partial(descriptors.bsif, filters=filters), partial(plain.bsif, filters=filters)),
    ]
    for name, peer_name, ours, peer in pairs:
        yield name, peer_name, best_seconds(partial(ours, image)), best_seconds(partial(peer, image))
