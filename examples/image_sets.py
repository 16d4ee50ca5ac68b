"""
Classify sets of images
=======================

A video or a photo album shows one object many times. Image-set classification represents each set
by a hull, and gives it the label of the nearest hull in a gallery. This script does so for sets
of noisy handwritten digits, and compares the hulls with the nearest pair of single images.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import hullopt as ho

rng = np.random.default_rng(0)
X, y = load_digits(return_X_y=True)
X += 6 * rng.standard_normal(X.shape)  # the pixels range from 0 to 16
X_gallery, X_probe, y_gallery, y_probe = train_test_split(
    X, y, train_size=200, stratify=y, random_state=0
)

# %%
# The gallery has one set of 20 images for each digit. The probes are sets of 5 or 6 other images.

gallery = [X_gallery[y_gallery == digit] for digit in range(10)]
probes = [s for digit in range(10) for s in np.array_split(X_probe[y_probe == digit], 30)]
labels = np.repeat(np.arange(10), 30)

# %%
# :func:`~hullopt.compute_pairwise_distances` takes any hull. A hull contains averages of its
# images, which cancel noise, and a reduced hull contains only such averages.

distances = {
    "nearest images": np.array([[cdist(U, V).min() for V in gallery] for U in probes]),
    "convex hulls": ho.compute_pairwise_distances(probes, gallery),
    "reduced hulls": ho.compute_pairwise_distances(probes, gallery, ho.Reduced(fraction=0.5)),
}
accuracies = {name: np.mean(each.argmin(axis=1) == labels) for name, each in distances.items()}
for name, accuracy in accuracies.items():
    print(f"{name}: {accuracy:.1%}")
assert accuracies["convex hulls"] > accuracies["nearest images"]

# %%
# The closest pair shows what was compared: a weighted average of each set.

probe = probes[0]
nearest_digit = distances["reduced hulls"][0].argmin()
pair = ho.closest_pair(probe, gallery[nearest_digit], ho.Reduced(fraction=0.5))

figure = plt.figure(figsize=(10, 4), layout="constrained")
panels = figure.subplot_mosaic("mmss\nmmuv")
image = panels["m"].imshow(distances["reduced hulls"], aspect="auto", interpolation="nearest")
panels["m"].set(xlabel="gallery digit", ylabel="probe set, sorted by digit", xticks=range(10))
figure.colorbar(image, label="distance between reduced hulls")
for key, title, images in [
    ("s", f"A probe set of the digit {labels[0]}", probe),
    ("u", "Its nearest point", pair.points[0]),
    ("v", f"That of gallery set {nearest_digit}", pair.points[1]),
]:
    panels[key].imshow(np.hstack(images.reshape(-1, 8, 8)), "gray_r", vmin=0, vmax=16)
    panels[key].set(title=title, xticks=[], yticks=[])
plt.show()
