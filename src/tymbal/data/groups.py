"""Which clips belong together, and so must stay on one side of every split."""

import re
from collections.abc import Container, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from tymbal._common.errors import DataError

_SAME_WAVEFORM = 0.01  # distance between unit sketches: the waveforms differ by less than -40 dB
_NEARLY_ALL = 0.9  # a judgement: a few duplicates do not show that the groups are known


def join_groupings(*groupings: ArrayLike) -> NDArray[np.intp]:
    """Number the groups formed when clips that share a value in any of the groupings go together.

    >>> join_groupings(["a", "a", "b", "c"], [1, 2, 2, 3]).tolist()
    [0, 0, 0, 1]
    """
    firsts = [_first_alike(pd.factorize(np.asarray(values))[0]) for values in groupings]
    size = len(firsts[0])
    return _components(size, np.tile(np.arange(size), len(firsts)), np.concatenate(firsts))


def copies_and_sources(fingerprints: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Number the clips twice: so that copies share a number, and so that clips of one recording do too.

    A copy may differ in gain, offset, bit depth or lossless format. Digital silence is a copy of nothing.

    Parameters
    ----------
    fingerprints : (clips, 2 + k) array
        For each clip, a number for its recording, its length in samples, and its `sketch`.
    """
    distinct, place = np.unique(fingerprints[:, 1:].round(4) + 0.0, axis=0, return_inverse=True)
    pairs = KDTree(distinct).query_pairs(_SAME_WAVEFORM, output_type="ndarray")
    silent, apart = ~fingerprints[:, 2:].any(axis=1), -1 - np.arange(len(place))
    copies = pd.factorize(np.where(silent, apart, _components(len(distinct), *pairs.T)[place]))[0]
    return copies, join_groupings(copies, np.where(silent, apart, fingerprints[:, 0]))


def nearly_all_apart(groups: ArrayLike) -> bool:
    """Whether so few clips share a group that the true groups are probably not known."""
    return len(np.unique(groups)) > _NEARLY_ALL * np.size(groups)


def groups_from_paths(paths: Sequence[str], pattern: str, optional: Container[str] = ()) -> list[str]:
    """What a regular expression, or its bracketed parts, match in each path, written with forward slashes.

    It must match every path but the `optional` ones, whose group is blank where it does not.

    >>> groups_from_paths(["owl/site3_001.wav", "jay/site3_002.wav"], r"(site\\d+)_")
    ['site3', 'site3']
    """
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise DataError(f"The grouping pattern {pattern} is not a regular expression: {error}.") from error
    groups = []
    for path in paths:
        found = expression.search(path.replace("\\", "/"))
        if found and found[0]:
            groups.append("/".join(filter(None, found.groups())) or found[0])
        elif path in optional:
            groups.append("")
        else:
            raise DataError(
                f"{path}: the grouping pattern {pattern} finds nothing in this path. "
                r"It must match every file: (site\d+) groups 'owl/site3_001.wav' as 'site3'."
            )
    return groups


def _first_alike(codes: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.unique(codes, return_index=True)[1][codes]


def _components(size: int, one: NDArray[np.intp], other: NDArray[np.intp]) -> NDArray[np.intp]:
    links = coo_array((np.ones(len(one), bool), (one, other)), shape=(size, size))
    return connected_components(links, directed=False)[1].astype(np.intp)
