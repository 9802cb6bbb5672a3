"""The scattering transform straight from its definition: float64, at the full rate, a path at a time."""

import numpy as np
from scipy.fft import fft, ifft, next_fast_len

S0 = 2 / np.sqrt(3)


def bell(w, sigma):
    return sum(np.exp(-((sigma * (w + 2 * np.pi * turn)) ** 2) / 2) for turn in (-1, 0, 1))


def morlet(w, xi, sigma):
    return bell(w - xi, sigma) - bell(-xi, sigma) * bell(w, sigma)


def bank(per_octave, averaging, w):
    """Each wavelet's centre, width and response at `w`."""
    q, m = 2 ** (-1 / per_octave), 2 if per_octave == 1 else 1
    count = 1 + round(per_octave * np.log2(averaging * m / (4 * per_octave)))
    shapes = [(np.pi / 2 * (1 + q) * q**j, S0 * q**-j / (2 * (1 - q))) for j in range(count)]
    grid = np.linspace(0, 2 * np.pi, 5000)
    gain = np.sqrt(2 / sum(morlet(grid, *shape) ** 2 for shape in shapes).max())
    u = m * S0 / (4 * shapes[0][1])
    extra = round((q - u) / (1 - q))
    for _ in range(extra):
        shapes.append((shapes[-1][0] - np.pi * q**count * (1 - u / q) / extra, shapes[-1][1]))
    return [(xi, sigma, gain * morlet(w, xi, sigma)) for xi, sigma in shapes]


def scattering(samples, averaging=512, q=(8, 1)):
    """First order, second order, and the two centres of each second-order path in cycles per sample."""
    n, margin = len(samples), 6 * averaging
    size = next_fast_len(n + 2 * margin)
    spectrum = fft(np.pad(np.asarray(samples, float), (margin, size - n - margin), mode="symmetric"))
    w = 2 * np.pi * np.arange(size) / size
    second_bank = bank(q[1], averaging, w)
    phi = bell(w, second_bank[-1][1] / 2)

    def averaged(envelope_spectrum):
        return np.abs(ifft(envelope_spectrum * phi))[margin : margin + n + 1 : averaging // 2]

    first, second, centres = [], [], []
    for xi1, sigma1, psi1 in bank(q[0], averaging, w):
        envelope = fft(np.abs(ifft(spectrum * psi1)))
        first.append(averaged(envelope))
        for xi2, _, psi2 in second_bank:
            if xi2 < np.pi * S0 / (2 * sigma1):
                second.append(averaged(fft(np.abs(ifft(envelope * psi2)))))
                centres.append((xi1, xi2))
    return np.array(first), np.array(second), np.array(centres) / (2 * np.pi)


def scattergram(samples):
    first, second, centres = scattering(samples)
    _, parents = np.unique(-centres[:, 0], return_inverse=True)
    logs = [np.log(block + 2**-20) for block in (first, second / (first[parents] + 2**-20))]
    return np.vstack([np.round(255 * (block - block.min()) / np.ptp(block)) for block in logs])
