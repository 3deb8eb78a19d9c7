"""Each kernel's equation, written the slow and obvious way."""

import cv2
import numpy as np
from scipy import ndimage


def pyramid(pixels, levels):
    images = [pixels]
    for _ in range(levels - 1):
        images.append(cv2.pyrDown(np.pad(images[-1], 4, "edge"))[2:-2, 2:-2])
    return images


def sample(image, level, pose, us, vs):
    x, y, angle, scale = pose
    xs = x / 2**level + scale * (us * np.cos(angle) + vs * np.sin(angle))
    ys = y / 2**level + scale * (vs * np.cos(angle) - us * np.sin(angle))
    return ndimage.map_coordinates(image.astype(float), [ys, xs], order=1, mode="nearest")


def patch(image, level, pose, shape):
    vs, us = np.indices(shape) - (np.array(shape)[:, None, None] - 1) / 2
    return sample(image, level, pose, us, vs)


def haar(patch):
    a, b, c, d = patch[:-1, :-1], patch[:-1, 1:], patch[1:, :-1], patch[1:, 1:]
    return np.stack([b + d - a - c, c + d - a - b]) / 2


def log_ratio(patch, template):
    """SMAP (8): the log density (5) over the log density (7), each at its best λ, per coefficient."""
    y, mean, sigma = haar(patch)[:, template.mask], template.mean[:, template.mask], template.spread[template.mask]
    y *= np.clip(template.contrast / np.hypot(*y).mean(), 1 / 4, 4)
    size, miss = np.hypot(*y), np.hypot(*(y - mean))
    absent, present = size.mean() / 2, (miss / sigma).mean() / 2
    there = -np.log(2 * np.pi * (present * sigma) ** 2) - miss / (present * sigma)
    not_there = -np.log(2 * np.pi * absent**2) - size / absent
    return (there - not_there).mean()


def cell_features(image, level, pose, inside, dark, faint):
    """(feature, row, column) for cells of 4×4 samples, where `inside` masks the samples."""
    vs, us = np.indices(np.add(inside.shape, 1)) - np.array(inside.shape)[:, None, None] / 2
    grey = sample(image, level, pose, us, vs)
    across, down = haar(grey)
    brightness = (grey[:-1, :-1] + grey[1:, 1:]) / 2 + dark
    planes = np.array([brightness, *(1.4 * np.maximum(edge, 0) for edge in (across, -across, down, -down))]) * inside
    cells = planes.reshape(5, inside.shape[0] // 4, 4, -1, 4).mean(axis=(2, 4))
    return np.sqrt(cells / brightness[inside].mean() + faint)
