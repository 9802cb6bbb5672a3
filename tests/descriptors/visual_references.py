"""The visual descriptors as their definitions read, in NumPy, SciPy and scikit-image. None uses tymbal."""

import math
from functools import cache
from itertools import product

import numpy as np
import pywt
from scipy import fft, ndimage, special
from skimage.color import rgb2hsv, rgb2lab
from skimage.feature import local_binary_pattern

TIE = 1e-9
SCALES = ((8, 1), (16, 2))


def spectrogram_like(shape, seed=0):
    """Smooth blobs and speckle over a flat black floor, as uint8."""
    rng = np.random.default_rng(seed)
    blobs = ndimage.gaussian_filter(rng.normal(size=shape), (3, 6))
    return np.clip(40 + 70 * blobs / blobs.std() + rng.normal(0, 12, shape), 0, 255).astype(np.uint8)


def shares(codes, bins):
    return np.bincount(codes.ravel(), minlength=bins) / codes.size


def pack(bits):
    return sum(bit.astype(np.uint16) << j for j, bit in enumerate(bits))


def inner(array, border, dy=0, dx=0):
    """The array inside a border, moved by an offset."""
    height, width = array.shape
    return array[border + dy : height - border + dy, border + dx : width - border + dx]


@cache
def mappings(points):
    """The u2 and riu2 bins of every code."""
    bits = np.arange(1 << points)[:, None] >> np.arange(points) & 1
    uniform = np.sum(bits != np.roll(bits, 1, axis=1), axis=1) <= 2
    return np.where(uniform, uniform.cumsum() - 1, uniform.sum()), np.where(uniform, bits.sum(1), points + 1)


def neighbours(image, points, radius):
    for p in range(points):
        y = round(-radius * math.sin(2 * math.pi * p / points), 5)
        x = round(radius * math.cos(2 * math.pi * p / points), 5)
        corners = product({math.floor(y), math.ceil(y)}, {math.floor(x), math.ceil(x)})
        yield sum((1 - abs(y - i)) * (1 - abs(x - j)) * inner(image, radius, i, j) for i, j in corners)


def scikit_image_lbp(image):
    parts = []
    for points, radius in SCALES:
        codes = inner(local_binary_pattern(image, points, radius), radius).astype(int)
        parts.append(shares(mappings(points)[0][codes], points * (points - 1) + 3))
    return np.concatenate(parts)


def lbp(image):
    image, parts = image.astype(float), []
    for points, radius in SCALES:
        centre = inner(image, radius) - TIE
        codes = pack(sample > centre for sample in neighbours(image, points, radius))
        parts.append(shares(mappings(points)[0][codes], points * (points - 1) + 3))
    return np.concatenate(parts)


@cache
def run_bins(points):
    codes = [[sum(1 << (r + i) % points for i in range(n)) for r in range(points)] for n in range(1, points)]
    return mappings(points)[0][codes]


def spectrum(histograms, transform, half):
    parts = []
    for (points, _), histogram in zip(SCALES, np.split(histograms, [59]), strict=True):
        values = abs(transform(histogram[run_bins(points)]))
        parts += [values[:, : values.shape[1] // 2 + 1 if half else None].ravel(), histogram[[0, -2, -1]]]
    return np.concatenate(parts)


def lbp_hf(image):
    return spectrum(lbp(image), fft.fft, half=True)


def elhf(image):
    def dct(rows):
        return fft.dct(rows, norm="ortho")

    plain = [fft.fft, dct]
    smoothed = [lambda rows, f=f: f(pywt.dwt(rows, "db4", "symmetric")[0]) for f in plain]
    histograms = lbp(image)
    return tuple(spectrum(histograms, f, half=k < 4) for k, f in enumerate(plain + 2 * smoothed))


def ahp(image, local_deviation=False):
    image, parts = image.astype(float), []
    mean, deviation = image.mean(), image.std(ddof=1)
    laplace = np.log([0.4, 0.8, 1 / 0.8, 1 / 0.4]) / np.sqrt(2)
    normal = special.ndtri([0.2, 0.4, 0.6, 0.8])
    for points, radius in SCALES:
        samples, centre = np.array(list(neighbours(image, points, radius))), inner(image, radius)
        local = samples.std(axis=0) if local_deviation else samples.var(axis=0)
        thresholds = [centre - a * local for a in laplace] + [centre - a * deviation for a in laplace]
        for threshold in thresholds + [mean - b * deviation for b in normal]:
            parts.append(shares(mappings(points)[1][pack(samples > threshold - TIE)], points + 2))
    return np.concatenate(parts)


@cache
def pair_classes():
    def swap(pattern):
        return pattern % 4 * 4 + pattern // 4

    smallest = [min(16 * a + b, 16 * swap(b) + swap(a)) for a, b in product(range(16), repeat=2)]
    return np.searchsorted(sorted(set(smallest)), smallest)


def ric_lbp(image):
    image, parts = image.astype(float), []
    for s, r in ((1, 2), (2, 4), (4, 8)):
        a, b = math.ceil(s / math.sqrt(2)), math.ceil(r / math.sqrt(2))
        around = [(-a, -a), (-s, 0), (-a, a), (0, s), (a, a), (s, 0), (a, -a), (0, -s)]
        centre = inner(image, s) + TIE
        x = [inner(image, s, *offset) > centre for offset in around]
        counts = 0
        for k, offset in enumerate([(0, r), (b, b), (r, 0), (b, -b)]):
            patterns = pack(x[(i + k) % 8] for i in (7, 5, 3, 1))
            counts += shares(16 * inner(patterns, r) + inner(patterns, r, *offset), 256) / 4
        parts.append(np.bincount(pair_classes(), counts))
    return np.concatenate(parts)


def lpq_factors(radius, frequency):
    x = np.arange(-radius, radius + 1)
    u, v = np.ones(len(x)), np.exp(-2j * np.pi * frequency * x / len(x))
    return (u, v), (v, u), (v, v), (v, v.conj())


def lpq_responses(image, radius, frequency):
    factors = lpq_factors(radius, frequency)
    by_u, by_v = (ndimage.convolve1d(image.astype(float), f, 0, mode="constant") for f in factors[0])
    responses = [
        ndimage.convolve1d(source, across, 1, mode="constant")
        for source, (_, across) in zip((by_u, by_v, by_v, by_v), factors, strict=True)
    ]
    return np.array([part for z in responses for part in (z.real, z.imag)]).reshape(8, -1)


@cache
def lpq_rotation(radius, frequency, correlation):
    kernels = [np.outer(*pair).ravel() for pair in lpq_factors(radius, frequency)]
    m = np.array([part for z in kernels for part in (z.real, z.imag)])
    places = np.array(list(np.ndindex(2 * radius + 1, 2 * radius + 1)))
    c = correlation ** np.linalg.norm(places[:, None] - places, axis=-1)
    e = np.diag(1 + 1e-6 * np.arange(7, -1, -1))
    rows = np.linalg.svd(e @ m @ c @ m.T @ e)[2]
    return np.array([row * np.sign(row[abs(row).argmax()]) for row in rows])


def mlpq(image):
    values = (lpq_rotation(r, 1.0, 0.95) @ lpq_responses(image, r, 1.0) for r in (3, 5))
    return np.concatenate([shares(pack(g > -TIE), 256) for g in values])


def lpq_ensemble(image):
    members = np.empty((3, 7, 5, 2, 256))
    for r, f in np.ndindex(3, 5):
        responses = lpq_responses(image, 1 + 2 * r, 0.8 + 0.2 * f)
        for c in range(7):
            g = lpq_rotation(1 + 2 * r, 0.8 + 0.2 * f, 0.75 + 0.2 * c) @ responses
            t = 0.5 * g.std(axis=1, ddof=1, keepdims=True) - TIE
            members[r, c, f] = shares(pack(g > t), 256), shares(pack(g < -t), 256)
    return members.reshape(105, 512)


def symmetric_function(matrix, function):
    values, vectors = np.linalg.eigh(matrix)
    return vectors @ np.diag(function(values)) @ vectors.T


def triangle(matrix):
    return (matrix * np.where(np.eye(len(matrix)), 1, np.sqrt(2)))[np.triu_indices(len(matrix))]


def hasc_maps(image):
    def across(a):
        return ndimage.correlate1d(a, [-1, 0, 1], 1)

    def up(a):
        return ndimage.correlate1d(a, [1, 0, -1], 0)

    image = image.astype(float)
    x, y = across(image), up(image)
    return np.array([inner(m, 2).ravel() for m in (image, x, y, across(x), up(y), np.sqrt(x**2 + y**2))])


def hasc_levels(maps):
    return [np.minimum(27, (m - m.min() + TIE) * 28 / (np.ptp(m) or np.inf)).astype(int) for m in maps]


def hasc(image):
    maps, information = hasc_maps(image), []
    levels = hasc_levels(maps)
    for i, j in zip(*np.triu_indices(6), strict=True):
        joint = shares(28 * levels[i] + levels[j], 784).reshape(28, 28)
        information.append(special.rel_entr(joint, np.outer(joint.sum(1), joint.sum(0))).sum())
    return np.append(triangle(symmetric_function(np.cov(maps) + 1e-6 * np.eye(6), np.log)), information)


@cache
def gabor_bank(shape):
    down, across = np.meshgrid(*map(fft.fftfreq, shape), indexing="ij")
    q, theta = np.hypot(down, across), np.arctan2(-down, across)
    q[0, 0] = 1
    bank = []
    for o, s in np.ndindex(14, 5):
        turn = (theta - o * np.pi / 14 + np.pi) % (2 * np.pi) - np.pi
        h = np.exp(-(np.log(q * 3 * 2.1**s) ** 2) / (2 * np.log(0.55) ** 2))
        h *= np.exp(-(turn**2) / (2 * (np.pi / (1.2 * 14)) ** 2)) / (1 + (q / 0.4) ** 20)
        h[0, 0] = 0
        bank.append(h)
    return bank


def gabor(image):
    transform = fft.fft2(image.astype(float))
    amplitudes = (abs(fft.ifft2(h * transform)) for h in gabor_bank(image.shape))
    return np.array([(np.mean(a**2), np.mean(a)) for a in amplitudes]).T.ravel()


def bsif(image, filters):
    return shares(pack(ndimage.correlate(image.astype(float), f, mode="wrap") > TIE for f in filters), 256)


def letrist(image):
    image, levels = (image - image.mean()) / (image.std() or 1), []
    for sigma in (1, 2, 4):
        t = np.arange(-3 * sigma, 3 * sigma + 1)
        bell = np.exp(-(t**2) / (2 * sigma**2)) / (sigma * np.sqrt(2 * np.pi))
        kernels = bell, -t / sigma * bell, (t**2 / sigma**2 - 1) * bell
        across = [ndimage.correlate1d(image, kernel, 1, mode="nearest") for kernel in kernels]
        x, y, xx, yy, xy = (
            ndimage.correlate1d(across[i], kernels[j], 0, mode="nearest")
            for i, j in ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
        )
        features = np.sqrt(x**2 + y**2), np.sqrt((xx - yy) ** 2 + 4 * xy**2), xx + yy
        g, d, laplacian = (np.where(abs(f) < TIE, 0, f) for f in features)
        with np.errstate(divide="ignore", invalid="ignore"):
            s = np.nan_to_num(0.5 + np.arctan(laplacian / d) / np.pi)
            r = np.nan_to_num(2 / np.pi * np.arctan(d / g))
        s, r = np.minimum(2, 3 * s).astype(int), np.minimum(4, 5 * r).astype(int)
        levels.append((g > 2 * g.mean(), d > 2 * d.mean(), s, r))
    g, d, s, r = zip(*levels, strict=True)
    joint = [3 * s[j] + s[j + 1] + 9 * (8 * g[j] + 4 * g[j + 1] + 2 * d[j] + d[j + 1]) for j in (0, 1)]
    return np.concatenate([*(shares(j, 144) for j in joint), shares(25 * r[0] + 5 * r[1] + r[2], 125)])


def clm_features(image):
    height, width = image.shape
    down, across = np.gradient(image.astype(float))
    turn = abs(np.arctan2(down, across) * 4 / np.pi % 8 - np.arange(8)[:, None, None])
    planes = np.hypot(down, across) * np.maximum(0, 1 - np.minimum(turn, 8 - turn))
    features = []
    for b in (2, 4, 8):
        if 5 * b > min(height, width):
            continue
        weights = 1 - abs(np.arange(1 - b, b)) / b
        rows = ndimage.correlate1d(planes, weights, 1)[:, ::2]
        pooled = ndimage.correlate1d(rows, weights, 2)[..., ::2].transpose(1, 2, 0)
        y, x = np.mgrid[: height - 5 * b + 1 : 4, : width - 5 * b + 1 : 4].reshape(2, -1)
        sift = np.hstack([pooled[(y + i * b) // 2, (x + j * b) // 2] for i, j in product(range(1, 5), repeat=2)])
        for cap in (0.2, 1):
            sift = np.minimum(sift / np.maximum(np.linalg.norm(sift, axis=1, keepdims=True), TIE), cap)
        y, x = y + 5 * b // 2, x + 5 * b // 2
        rgb = np.repeat(image[y, x, None] / 255, 3, axis=1)
        lab = np.column_stack([rgb2lab(rgb)[:, 0] / 100, np.full((len(y), 2), 0.5)])
        place = np.column_stack([x / width, y / height, x / height, y / width])
        scale = np.tile([24 * b / height, 24 * b / width], (len(y), 1))
        features.append(np.hstack([sift, rgb, rgb2hsv(rgb), lab, place, scale]))
    return np.vstack(features)


def clm_embedding(image):
    features = clm_features(image)
    mean = features.mean(axis=0)[:, None]
    root = symmetric_function(np.cov(features.T) + 1e-3 * np.eye(143), np.sqrt)
    return np.block([[root + 0.16 * mean @ mean.T, 0.4 * mean], [0.4 * mean.T, np.ones((1, 1))]])


def clm(image):
    return triangle(symmetric_function(clm_embedding(image), np.log))
