import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import next_fast_len

from unburst.features.spectrogram.fourier import Fourier


def by_numpy(samples, starts, length, size):
    windows = np.float64([samples[start : start + length] for start in starts])
    windows -= windows.mean(axis=1, keepdims=True)
    hann = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2 / length
    return np.abs(np.fft.rfft(windows * hann, size).T) ** 2


@given(
    length=st.integers(2, 200) | st.sampled_from([675, 1024, 1449, 4096, 4097]),
    padding=st.integers(0, 70),
    count=st.integers(1, 70),
    share=st.floats(0, 1),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_power_is_that_of_numpys_transform(length, padding, count, share, dtype):
    rng, fourier = np.random.default_rng(length), Fourier(length, length + padding)
    samples, starts = rng.normal(3, 1, 2 * length).astype(dtype), rng.integers(length, size=count)
    assert fourier.size == next_fast_len(length + padding, real=True)
    expected = by_numpy(samples, starts, length, fourier.size)
    bins = max(round(share * len(expected)), 1)
    power = fourier.power(samples, starts, bins)
    np.testing.assert_allclose(power, expected[:bins], rtol=1e-4, atol=1e-5 * expected.max())


@pytest.mark.parametrize("length", [90, 5000])
def test_a_window_rounds_alike_among_any_others(length):
    samples = np.random.default_rng(0).normal(size=length + 50).astype(np.float32)
    fourier, starts = Fourier(length), np.arange(50)
    alone = [fourier.power(samples, starts[[n]], 30) for n in starts]
    assert np.array_equal(np.hstack(alone), fourier.power(samples, starts, 30))
