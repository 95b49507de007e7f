"""Opens the model that `programs run --model` names: a server's address, or an entry of qverdict.toml."""

from contextlib import closing
from pathlib import Path

import msgspec
from msgspec.structs import replace

from qverdict.core.errors import Refusal
from qverdict.core.layout import CONFIG_FILE
from qverdict.core.wording import listed
from qverdict.models.caller import Caller
from qverdict.models.connection import Connection
from qverdict.records.model_config import ModelConfig
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.config import is_http_address

_EXAMPLE = "http://127.0.0.1:8080/v1"
_BY_NAME = f"give the model an entry in {CONFIG_FILE} and pass its name"


class _Entry(msgspec.Struct):
    id: str


class _Listing(msgspec.Struct):
    data: list[_Entry]


def open_program_model(typed: str, folder: Path, *, allow_remote: bool) -> Caller:
    """The model at temperature 0, once it has passed the provider's checks."""
    is_address = "://" in typed
    config, root = (_at_address(typed.strip(), allow_remote), folder) if is_address else _named(typed, folder)
    caller = Caller(replace(config, temperature=0.0).allowing_remote(allow_remote), root)
    try:
        caller.connect(needs_vision=False)
    except Refusal as refusal:
        caller.close()
        if is_address:
            raise Refusal(f"{refusal}\nA bare address has no settings. To change one, {_BY_NAME}.") from refusal
        raise
    return caller


def _named(name: str, folder: Path) -> tuple[ModelConfig, Path]:
    try:
        workspace = Workspace.around(folder)
        config = workspace.config.model(name)
    except Refusal as refusal:
        raise Refusal(f"{refusal}\nOr give --model a server's whole address, such as {_EXAMPLE}.") from refusal
    if config.is_built_in:
        raise Refusal(
            f"{config.built_in_name.capitalize()} writes no programs. Give --model another name, or an address such "
            f"as {_EXAMPLE}."
        )
    return config, workspace.root


def _at_address(address: str, allow_remote: bool) -> ModelConfig:
    if not is_http_address(address):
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
