"""The benchmarks load the ORL faces at one size from either source."""

import numpy as np
import pandas as pd
import pytest

from tests.benchmarks import datasets


def test_openml_faces_are_downsampled_to_size_of_local_file(rng, monkeypatch, tmp_path):
    images, labels = rng.integers(256, size=(3, 32, 32)), pd.Series([0, 1, 1], name="class")
    detail = np.tile([[3, -1], [-4, 2]], (32, 32))
    large_images = pd.DataFrame((np.kron(images, np.ones((2, 2))) + detail).reshape(3, -1))
    monkeypatch.setattr(datasets, "fetch_openml", lambda **_: (large_images, labels))
    table = pd.DataFrame(images.reshape(3, -1)).join(labels)
    table.to_csv(tmp_path / "orl-faces.csv", index=False)
    for data_directory in (None, tmp_path):
        X, _ = datasets.load_dataset("orl-faces", data_directory)
        np.testing.assert_array_equal(X, images.reshape(3, -1))


def test_faces_of_other_sizes_are_rejected():
    with pytest.raises(SystemExit, match="10304 columns"):
        datasets.downsample_faces(np.zeros((1, 92 * 112)))
