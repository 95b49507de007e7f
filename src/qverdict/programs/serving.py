"""Turns --model, an address or a name from qverdict.toml, into a model's settings."""

from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from qverdict.config import CONFIG_FILE, ModelConfig
from qverdict.errors import Refusal, listed
from qverdict.models.http import Connection
from qverdict.workspace import Workspace

_EXAMPLE = "http://127.0.0.1:8080/v1"
_BY_NAME = f"give the model an entry in {CONFIG_FILE} and pass its name"


class _Entry(msgspec.Struct):
    id: str


class _Listing(msgspec.Struct):
    data: list[_Entry]


def choose_model(typed: str, folder: Path, *, allow_remote: bool) -> ModelConfig:
    config = _at_address(typed.strip(), allow_remote) if "://" in typed else _named(typed, folder)
    return replace(config, temperature=0.0, allow_remote=allow_remote or config.allow_remote)


def _named(name: str, folder: Path) -> ModelConfig:
    try:
        config = Workspace.around(folder).config.model(name)
    except Refusal as refusal:
        raise Refusal(f"{refusal}\nOr give --model a server's whole address, such as {_EXAMPLE}.") from refusal
    if config.is_baseline:
        raise Refusal(f"The baseline writes no programs. Give --model another name, or an address such as {_EXAMPLE}.")
    return config


def _at_address(address: str, allow_remote: bool) -> ModelConfig:
    try:
        url = urlsplit(address)
        is_address = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        is_address = False
    if not is_address:
        raise Refusal(f"--model is not an HTTP address. Write it like {_EXAMPLE}.")
    config = ModelConfig(name="--model", provider="openai-compatible", base_url=address, allow_remote=allow_remote)
    try:
        with closing(Connection(config)) as connection:
            names = [connection.redact(name) for name in _names(connection.probe("models"))]
    except Refusal as refusal:
        raise Refusal(f"{refusal}\nHere, `base_url` is the address given to --model.") from refusal
    if not names:
        raise Refusal(
            f"{config.endpoint}/models names no model. The address usually ends in /v1, and the server may still be "
            f"loading. If it needs a key, {_BY_NAME}."
        )
    if len(names) > 1:
        raise Refusal(f"{config.endpoint} serves several models: {listed(names)}. To choose one, {_BY_NAME}.")
    return replace(config, name=names[0], model=names[0])


def _names(listing: object) -> list[str]:
    try:
        return list(dict.fromkeys(entry.id for entry in msgspec.convert(listing, _Listing).data if entry.id))
    except msgspec.ValidationError:
        return []
