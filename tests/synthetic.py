"""Generated classes: sets of descriptors, and pictures of stripes."""

import numpy as np
from PIL import Image
from recordings import sensor_recording, texture, write_table, write_video

LABELS = ("a", "b", "c")
_CENTERS = np.random.default_rng(99).normal(0, 3, (9, 6))


def descriptor_set(labels, rng, count=150, strength=1.0, shift=1.0):
    """Three clusters of background, and two for each label. Each label also shifts them all."""
    moved = shift * strength * np.repeat([each in labels for each in LABELS], 2)
    odds = np.append(
        np.ones(3), np.repeat([0.1 + strength * (each in labels) for each in LABELS], 2)
    )
    return _CENTERS[rng.choice(9, count, p=odds / odds.sum())] + rng.normal(moved, size=(count, 6))


def descriptor_sets(each, seed, **options):
    rng, labels = np.random.default_rng(seed), list(LABELS) * each
    return [descriptor_set([label], rng, **options) for label in labels], labels


def write_sets(folder, each, seed, **options):
    for n, (x, label) in enumerate(zip(*descriptor_sets(each, seed, **options), strict=True)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        np.save(folder / label / f"{n}.npy", x.astype(np.float32))
    return folder


def write_pictures(folder, each, seed):
    """Both classes have upright and level stripes. Only which half has which tells them apart."""
    rng, (y, x) = np.random.default_rng(seed), np.indices((60, 60))
    for label in ("up", "=down"):
        (folder / label).mkdir(parents=True)
        for n in range(each):
            along = np.where((y < 30) == (label == "up"), x, y)
            gray = 128 + 80 * np.sin(along / rng.uniform(1, 2) + rng.uniform(0, 7))
            noisy = (gray + rng.normal(0, 10, gray.shape)).clip(0, 255).astype(np.uint8)
            Image.fromarray(noisy).save(folder / label / f"{n}.png")
    return folder


def write_clips(folder, each, seed):
    """A textured band slides across, or down."""
    for label in ("across", "down"):
        (folder / label).mkdir(parents=True)
        for n in range(each):
            still, band = texture([seed, n], 48, 48), texture([seed, n, 1], 24, 48)
            frames = [np.vstack([still[:24], np.roll(band, t, axis=1)]) for t in range(24)]
            write_video(
                folder / label / f"{n}.mkv", [f.T if label == "down" else f for f in frames]
            )
    return folder


def write_movements(folder, each, seed):
    """Sensor tables of one event each."""
    times, values, script = sensor_recording(seed, events=2 * each)
    for n, (label, start, end) in enumerate(script):
        (folder / label).mkdir(parents=True, exist_ok=True)
        inside = (start <= times) & (times < end)
        write_table(folder / label / f"{n // 2}.csv", times[inside], values[inside])
    return folder
