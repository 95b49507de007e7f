"""Records what the reference implementation makes of some drawn figures, for tests/learned/test_image_model.py.

Run it in an environment of its own, with torch, transformers and Pillow: `python tools/reference_features.py`.
"""

import json
import sys
from pathlib import Path

import torch
import transformers

PROJECT = Path(__file__).parents[1]
sys.path.append(str(PROJECT / "tests"))

from support.reference_figures import reference_figures  # noqa: E402

MODEL = {
    "pretrained_model_name_or_path": "facebook/dinov2-small",
    "revision": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
}

model = transformers.AutoModel.from_pretrained(**MODEL).eval()
processor = transformers.BitImageProcessorPil.from_pretrained(
    **MODEL, do_center_crop=False, size={"height": 224, "width": 224}
)
features = {}
for name, image in reference_figures().items():
    with torch.no_grad():
        layers = model(**processor(image, return_tensors="pt"), output_hidden_states=True).hidden_states
        tokens = model.layernorm(layers[10])[0]
    inner = tokens[1:].reshape(16, 16, -1)[2:14, 2:15].flatten(0, 1)
    pooled = torch.cat([tokens[0], inner.mean(0), inner.std(0, correction=0)])
    features[name] = [round(value, 4) for value in pooled.tolist()]
recorded = {"torch": torch.__version__, "transformers": transformers.__version__, "features": features}
(PROJECT / "tests/learned/reference_features.json").write_text(json.dumps(recorded) + "\n")
