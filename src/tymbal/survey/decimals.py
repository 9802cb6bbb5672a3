"""Numbers as text, a column at a time. Formatting each in Python took most of the time of writing a large table."""

import numpy as np
from numpy.typing import ArrayLike


def as_decimals(values: ArrayLike, most: int, fewest: int = 0) -> list[str]:
    """Each value with `most` decimals, less its trailing zeros down to `fewest`. NaN gives an empty text.

    >>> as_decimals([0.25, 120, 9.9996, -0.0504, np.nan], 3), as_decimals([3, 1e-5], 6, fewest=1)
    (['0.25', '120', '10', '-0.05', ''], ['3.0', '0.00001'])
    """
    values = np.asarray(values, float)
    known = np.isfinite(values)
    fraction, whole = np.modf(np.abs(values, where=known, out=np.zeros(len(values))))
    carry, fraction = np.divmod(np.rint(fraction * 10**most).astype(np.int64), 10**most)
    whole = whole.astype(np.int64) + carry

    # A row for each place in the texts, filled from the right. Zeros mark what is left out.
    point = 1 + len(str(whole.max(initial=0)))
    characters = np.zeros((point + most + 2, len(values)), np.uint8)
    shown = np.zeros(len(values), bool)
    for place in range(most, 0, -1):
        fraction, digit = (rest := fraction // 10), fraction - 10 * rest
        shown |= (digit > 0) | (place <= fewest)
        characters[point + place] = (digit + ord("0")) * shown
    characters[point] = ord(".") * shown
    characters[0] = ord("-") * ((values < 0) & (shown | (whole > 0)))
    for place in range(1, point):
        shown = (whole > 0) | (place == 1)
        whole, digit = (rest := whole // 10), whole - 10 * rest
        characters[point - place] = (digit + ord("0")) * shown
    characters *= known
    characters[-1] = ord(" ")
    return characters.T.tobytes().translate(None, b"\0").decode().split(" ")[:-1]
