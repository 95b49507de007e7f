"""The same image model by PyTorch and Transformers. It only works out features: nothing is learned or stored."""

import sys

import numpy as np
import torch
from PIL import Image
from transformers import Dinov2Config, Dinov2Model

FOLDER, *FIGURES = sys.argv[1:]
MEAN, SPREAD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])

config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, patch_size=14)
model = Dinov2Model.from_pretrained(FOLDER, config=config, local_files_only=True)
with torch.inference_mode():
    for start in range(0, len(FIGURES), 8):
        images = [Image.open(path).convert("RGB").resize((224, 224)) for path in FIGURES[start : start + 8]]
        pixels = (np.array(images, np.float32) / 255 - MEAN) / SPREAD
        model(pixel_values=torch.from_numpy(pixels).permute(0, 3, 1, 2))
