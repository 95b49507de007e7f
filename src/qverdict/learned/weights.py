"""The pretrained image model's weights: where they are kept on this machine, and how they get there."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from qverdict.core.errors import Refusal
from qverdict.core.files import read_bytes, stamp, write_whole
from qverdict.core.hashing import sha256

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE_NAME = "model.safetensors"
FILE_BYTES = 88_249_960
FOLDER_VARIABLE = "QVERDICT_WEIGHTS"
ADDRESS = f"https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE_NAME}"
NOT_HERE = "The learned judge's weights are not on this machine yet. Get them with `qverdict weights`."

_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"


def weights_path() -> Path:
    """Not in the hub's own cache, so that another program's download changes nothing here."""
    chosen = os.environ.get(FOLDER_VARIABLE)
    return (Path(chosen).expanduser() if chosen else user_cache_path("qverdict") / "dinov2-small") / FILE_NAME


def has_weights() -> bool:
    return weights_path().is_file()


def read_weights(path: Path) -> bytes:
    data = read_bytes(path, str(path), 100 * FILE_BYTES)
    if sha256(data) != _SHA256:
        raise Refusal(f"{path}: is damaged, or is another model's. Delete it, or replace it with {ADDRESS}")
    return data


def check_weights() -> None:
    if not has_weights():
        raise Refusal(NOT_HERE)
    _check(path := weights_path(), stamp(path))


@cache
def _check(path: Path, _stamp: str) -> None:
    read_weights(path)


def download_weights(ask: Callable[[str], None]) -> None:
    """Gets the weights, unless they are here. `ask` is given the question, and raises Refusal for a no."""
    if has_weights():
        return
    path = weights_path()
    ask(f"Download the learned judge's image model, {REPOSITORY} ({FILE_BYTES / 1e6:.0f} MB), to {path.parent}?")
    import huggingface_hub

    if isinstance(cached := huggingface_hub.try_to_load_from_cache(REPOSITORY, FILE_NAME, revision=REVISION), str):
        write_whole(path, Path(cached).read_bytes())
        return
    try:
        huggingface_hub.hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION, local_dir=path.parent)
    # Its errors are those of whichever HTTP client its version uses.
    except Exception as error:
        raise Refusal(
            f"The weights of {REPOSITORY} could not be downloaded ({type(error).__name__}). Check the network, or "
            f"save {ADDRESS} on another machine and copy it to {path}"
        ) from error
