import json
from pathlib import Path

import numpy as np

from qverdict.learned.image_model import ImageModel
from qverdict.learned.weights import read_weights, weights_path
from support.reference_figures import reference_figures


def test_the_features_are_those_of_the_reference_implementation(weights):
    """tools/reference_features.py recorded them, with PyTorch and transformers."""
    recorded = json.loads(Path(__file__).with_name("reference_features.json").read_bytes())["features"]
    model = ImageModel(read_weights(weights_path()))
    assert recorded.keys() == reference_figures().keys()
    for name, image in reference_figures().items():
        error = np.linalg.norm(model.features(image) - recorded[name]) / np.linalg.norm(recorded[name])
        # With an exact GELU it is 0.00001.
        assert error < 0.005, name
