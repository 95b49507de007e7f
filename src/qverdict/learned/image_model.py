"""DINOv2-small in NumPy: a pretrained vision transformer, which turns an image into features."""

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.floating]

SIDE = 224  # pixels
_PATCH, _WIDTH, _HEADS = 14, 384, 6
# Of twelve. The last two know more of objects and less of shapes, and told new kinds of failure less well.
_LAYERS = 10
_GRID, _TRAINED_GRID = SIDE // _PATCH, 37
_MEAN, _SPREAD = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)


class ImageModel:
    """The network, with its weights. Threads may share one."""

    def __init__(self, weights: bytes) -> None:
        self._weights = safetensors.numpy.load(weights)
        for name, weight in self._weights.items():
            if name.endswith(".weight") and weight.ndim > 1:
                # Laid out as the products read them, which saves a quarter of their time.
                self._weights[name] = np.ascontiguousarray(weight.reshape(len(weight), -1).T)
        positions = self._weights["embeddings.position_embeddings"][0]
        trained = positions[1:].reshape(_TRAINED_GRID, _TRAINED_GRID, _WIDTH)
        resize = _bicubic(_TRAINED_GRID, _GRID)
        self._positions = np.einsum("ya,xb,abc->yxc", resize, resize, trained, optimize=True).reshape(-1, _WIDTH)
        self._class_token = self._weights["embeddings.cls_token"][0] + positions[:1]

    def features(self, image: Image.Image) -> Floats:
        """The class token, and the mean and spread of the patches away from the edges, where titles and ticks lie.

        The image is squeezed into a square, since a crop would lose a sweep's ends.
        """
        tokens = self._embedded(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC))
        for layer in range(_LAYERS):
            tokens = self._layer(tokens, f"encoder.layer.{layer}")
        tokens = self._normalised(tokens, "layernorm")
        inner = tokens[1:].reshape(_GRID, _GRID, _WIDTH)[2:-2, 2:-1]
        return np.concatenate([tokens[0], inner.mean(axis=(0, 1)), inner.std(axis=(0, 1))])

    def _embedded(self, image: Image.Image) -> Floats:
        pixels = (np.asarray(image, np.float32) / 255 - _MEAN) / _SPREAD
        patches = pixels.reshape(_GRID, _PATCH, _GRID, _PATCH, 3).transpose(0, 2, 4, 1, 3).reshape(_GRID**2, -1)
        projected = self._linear(patches, "embeddings.patch_embeddings.projection")
        return np.concatenate([self._class_token, projected + self._positions])

    def _layer(self, tokens: Floats, name: str) -> Floats:
        attended = self._attention(self._normalised(tokens, f"{name}.norm1"), f"{name}.attention")
        tokens = tokens + attended * self._weights[f"{name}.layer_scale1.lambda1"]
        hidden = _gelu(self._linear(self._normalised(tokens, f"{name}.norm2"), f"{name}.mlp.fc1"))
        step: Floats = self._linear(hidden, f"{name}.mlp.fc2") * self._weights[f"{name}.layer_scale2.lambda1"]
        step += tokens
        return step

    def _attention(self, tokens: Floats, name: str) -> Floats:
        query, key, value = (
            self._linear(tokens, f"{name}.attention.{part}").reshape(len(tokens), _HEADS, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = (query * (_WIDTH / _HEADS) ** -0.5) @ key.swapaxes(1, 2)
        scores -= scores.max(axis=-1, keepdims=True)
        np.exp(scores, out=scores)
        mixed = scores @ value / scores.sum(axis=-1, keepdims=True)
        return self._linear(mixed.swapaxes(0, 1).reshape(len(tokens), _WIDTH), f"{name}.output.dense")

    def _linear(self, rows: Floats, name: str) -> Floats:
        result: Floats = rows @ self._weights[f"{name}.weight"]
        result += self._weights[f"{name}.bias"]
        return result

    def _normalised(self, rows: Floats, name: str) -> Floats:
        centred: Floats = rows - rows.mean(axis=-1, keepdims=True)
        centred /= np.sqrt(np.square(centred).mean(axis=-1, keepdims=True) + 1e-6)
        centred *= self._weights[f"{name}.weight"]
        centred += self._weights[f"{name}.bias"]
        return centred


def _gelu(x: Floats) -> Floats:
    """By the usual tanh form, since NumPy has no erf. In place, since new arrays would cost more than the sums."""
    gate = np.square(x)
    gate *= 0.044715 * (2 / np.pi) ** 0.5
    gate += (2 / np.pi) ** 0.5
    gate *= x
    np.tanh(gate, out=gate)
    gate += 1
    gate *= x
    gate *= 0.5
    return gate


def _bicubic(old: int, new: int) -> Floats:
    """The matrix that resizes one axis as PyTorch does. Pillow's kernel is another, and it smooths when it shrinks."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    away = np.abs(taps - centres[:, None])
    shares = np.where(away <= 1, (1.25 * away - 2.25) * away**2 + 1, -0.75 * (away - 1) * (away - 2) ** 2)
    matrix = np.zeros((new, old), np.float32)
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1).astype(int)), shares)
    return matrix
