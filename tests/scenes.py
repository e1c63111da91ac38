"""Generated photos and videos whose boxes are known."""

import cv2
import numpy as np
from PIL import Image
from recordings import texture, write_video


def write_rows(path, header, rows):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n")
    return path


def photo(seed, labels=("rings", "checks"), size=(200, 120)):
    """Clutter with a patterned box of each label, side by side: the picture and the boxes."""
    rng = np.random.default_rng(seed)
    picture, boxes, lane = texture(seed, size[1], size[0]), [], size[0] // 2
    for label, left in zip(labels, rng.permutation([0, lane]), strict=False):
        width, height = rng.integers(45, 70, 2)
        x, y = left + rng.integers(lane - width), rng.integers(size[1] - height)
        v, u = np.indices((height, width))
        rings = np.hypot(u - width / 2, v - height / 2) // 4
        picture[y : y + height, x : x + width] = 255 * (
            (rings if label == "rings" else u // 6 + v // 6) % 2
        )
        boxes.append((label, x, y, x + width, y + height))
    return picture, boxes


def write_photos(manifest, seeds, zoom=1):
    rows = []
    for seed in seeds:
        picture, boxes = photo(seed)
        name = f"{manifest.stem}{seed}.png"
        Image.fromarray(cv2.resize(picture, None, fx=zoom, fy=zoom)).save(manifest.with_name(name))
        rows += [(name, label, *(zoom * np.array(box))) for label, *box in boxes]
    return write_rows(manifest, "path,label,xmin,ymin,xmax,ymax", rows)


def write_films(manifest, seeds):
    """In each, four times, a patch's texture slides down or across for about a second."""
    rows = []
    for seed in seeds:
        rng, name = np.random.default_rng(seed), f"{manifest.stem}{seed}.mp4"
        frames = np.tile(texture(seed, 72, 128), (170, 1, 1))
        for n, label in enumerate(rng.permutation(["down", "across"] * 2)):
            first, length = 12 + 38 * n, rng.integers(20, 28)
            x, y, side = rng.integers(96), rng.integers(40), rng.integers(28, 33)
            for step in range(length + 1):
                moved = np.roll(texture(n, side, side), step, axis=int(label == "across"))
                frames[first + step :, y : y + side, x : x + side] = moved
            rows.append((name, label, first / 25, (first + length) / 25, x, y, x + side, y + side))
        write_video(manifest.with_name(name), frames)
    return write_rows(manifest, "path,label,start,end,xmin,ymin,xmax,ymax", rows)
