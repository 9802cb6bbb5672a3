"""Grey images of a clip, as Nanni et al. make them."""

import numpy as np
from numpy.typing import NDArray

from tymbal.data.clips import Clip
from tymbal.errors import AudioError
from tymbal.graph.node import Step

Grey = NDArray[np.uint8]


class ReadImage(Step):
    """A ready-made image, as grey levels."""

    def compute(self, clip: Clip) -> Grey:
        from PIL import Image

        if not clip.is_image:
            raise AudioError(f"{clip.name}: this is not an image, where a ready-made image is needed.")
        try:
            with Image.open(str(clip.source)) as image:
                if image.mode.startswith("I;16"):
                    return (np.asarray(image) >> 8).astype(np.uint8)
                if image.mode in ("I", "F"):
                    raise ValueError("the range of its 32-bit levels is unknown")
                return np.asarray(image.convert("L"))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise AudioError(f"{clip.source}: the image cannot be read ({error}). Save it again as PNG.") from error
