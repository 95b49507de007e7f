"""qverdict.toml: the models and the settings."""

import re
import tomllib
from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal, refuse_if_any
from qverdict.core.layout import CONFIG_FILE, FOLDER_NAME, KNOWLEDGE, NOT_KNOWLEDGE
from qverdict.core.validation import RETYPE_CURE, NonEmptyText, build, expects, stray_character
from qverdict.core.vocabulary import ExampleMode, GateRule
from qverdict.core.wording import suggestion
from qverdict.records.model_config import (
    BASELINE,
    DEFAULT_IMAGE_PIXELS,
    LEARNED,
    PROVIDER_CHOICES,
    PROVIDERS,
    ModelConfig,
)
from qverdict.workspace.extra_fields import extra_field_problems

_WebAddress = Annotated[str, msgspec.Meta(pattern=r"^https?://[^\s()<>]+$")]
_Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
_TaskName = Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9_]+$", max_length=limits.TASK_NAME_CHARACTERS)]
_BranchName = Annotated[str, msgspec.Meta(pattern=r"^\w[\w-]*([./]\w[\w-]*)*$")]
_FolderInside = Annotated[str, msgspec.Meta(pattern=rf"^(\./?|(\./)?{FOLDER_NAME}(/{FOLDER_NAME})*/?)$")]

_SENT_AS_TYPED = ("provider", "base_url", "model", "api_key_env", "api_style", "reasoning_effort")
_STRING_OR_COMMENT = re.compile(r""""{3}[^"]*"{3}|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*""")


class GitHubConfig(msgspec.Struct, frozen=True, kw_only=True):
    """The [github] table of qverdict.toml."""

    model: Annotated[NonEmptyText | None, expects("the name of one of the [[models]], in quotes")] = None
    examples: Annotated[ExampleMode, expects('"zero-shot" or "in-context"')] = "zero-shot"
    chip: Annotated[NonEmptyText | None, expects("a chip's name, in quotes")] = None
    max_calls: Annotated[int, expects("a whole number, such as 5000", ge=0)] = 5000
    ask_model: Annotated[bool, expects("true or false")] = True
    morning: Annotated[
        str,
        expects('a cron line in UTC, such as "17 5 * * *", or "" for never', pattern=r"^(([\w*,/-]+ ){4}[\w*,/-]+)?$"),
    ] = "17 5 * * *"
    site_url: Annotated[_WebAddress | None, expects('an address such as "https://lab.github.io/calibration"')] = None

    @property
    def schedule(self) -> str:
        """The morning workflow's cron line, if it has one."""
        return self.morning if self.ask_model else ""


class Config(msgspec.Struct, frozen=True, kw_only=True):
    """The content of qverdict.toml."""

    models: Annotated[list[Any], expects("tables that each start with [[models]], in double brackets")] = []
    knowledge_folder: Annotated[
        _FolderInside, expects('a folder of the repository in quotes, such as "docs/knowledge", or "." for its top')
    ] = KNOWLEDGE
    runs_branch: Annotated[_BranchName | None, expects('a branch name in quotes, such as "qverdict-runs"')] = None
    share_ignored: Annotated[
        tuple[NonEmptyText, ...], expects('a list of folders, such as ["task_results/64Q-a"]')
    ] = ()
    planner: Annotated[NonEmptyText | None, expects("the name of one of the [[models]], in quotes")] = None
    gate: Annotated[
        tuple[GateRule, ...], expects('a list of any of "false-accepts", "net-broke" and "any-broke"; [] never fails')
    ] = ("false-accepts", "net-broke")
    tolerance: Annotated[_Fraction, expects("a fraction from 0 to 1, such as 0.1")] = 0.1
    tolerances: Annotated[dict[str, _Fraction], expects("fractions by name, as in { qubit_frequency = 0.001 }")] = {}
    stale_days: Annotated[float, expects("a number of days, such as 2", gt=0, le=36500)] = 2
    image_model_tasks: Annotated[
        tuple[_TaskName, ...] | None, expects('a list of tasks, such as ["CheckT1"], or [] for none')
    ] = None
    protocols: Annotated[
        dict[str, _TaskName],
        expects('a table of protocols and tasks, as in T1 = "CheckT1"; a task has only A to Z, digits and `_`'),
    ] = {}
    site_megabytes: Annotated[float, expects("a number, such as 950", gt=0)] = 950
    github: Annotated[GitHubConfig, expects("a table that starts with [github]")] = GitHubConfig()
    ai_review: Annotated[dict[str, Any], expects("a table that starts with [ai_review]")] = {}

    def tolerance_of(self, parameter: str) -> float:
        return self.tolerances.get(parameter, self.tolerance)

    def allows_image_model(self, task: str) -> bool:
        """Whether it may look at a task's figures unasked: for second opinions, and to order the Label page."""
        return self.image_model_tasks is None or task.casefold() in map(str.casefold, self.image_model_tasks)

    def model(self, name: str | None) -> ModelConfig:
        """The named model, else the first. The built-in judges need no entry."""
        models: list[ModelConfig] = [*self.models, BASELINE, LEARNED]
        for model in models:
            if name in (None, model.name):
                return model
        names = dict.fromkeys(model.name for model in models)
        raise Refusal(f"{CONFIG_FILE} has no model named {name}. {suggestion(str(name), names)}")

    def model_for_workflows(self) -> ModelConfig:
        if not self.github.ask_model:
            raise Refusal(f"`ask_model` is false in {CONFIG_FILE}, so no workflow asks a model. Run this in the lab.")
        return self.model(self.github.model)


def parse_config(text: str) -> Config:
    # tomllib is quadratic in the length of a dotted key.
    if len(text) > limits.CONFIG_CHARACTERS:
        raise Refusal(f"{CONFIG_FILE}: is over the limit of {limits.CONFIG_CHARACTERS:,} characters. Shorten it.")
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise Refusal(_toml_problem(text, error)) from error
    if "github" in table:
        table["github"] = build(GitHubConfig, table["github"], f"{CONFIG_FILE}, [github]")
    config = build(Config, table, CONFIG_FILE)
    if (first := config.knowledge_folder.removeprefix("./").partition("/")[0]).lower() in NOT_KNOWLEDGE:
        raise Refusal(f"{CONFIG_FILE}: `knowledge_folder` may not be in {first}/, which has another use. Name another.")
    models: list[ModelConfig] = []
    problems = []
    for number, entry in enumerate(config.models, 1):
        try:
            models.append(parse_model(entry, f"{CONFIG_FILE}, [[models]] number {number}", models))
        except Refusal as refusal:
            problems.append(str(refusal))
    refuse_if_any(problems)
    names = [model.name for model in models]
    if config.planner and config.planner not in names:
        raise Refusal(f"{CONFIG_FILE}: `planner` names no model. {suggestion(config.planner, names)}")
    return msgspec.structs.replace(config, models=models)


def _toml_problem(text: str, error: Exception) -> str:
    syntax = _STRING_OR_COMMENT.sub(lambda found: re.sub(".", " ", found[0]), text)
    for number, line in enumerate(syntax.split("\n"), 1):
        for column, character in enumerate(line, 1):
            if stray := stray_character(character):
                cure = "Put text in straight double quotes." if "quotation" in stray else RETYPE_CURE
                return f"{CONFIG_FILE}:{number}: is not valid TOML: column {column} holds the {stray}. {cure}"
    cure = (
        "Write `key = value`, with text in straight double quotes and true or false in lower case; give each key once."
    )
    if any(found[0].startswith('"') and "\\" in found[0] for found in _STRING_OR_COMMENT.finditer(text)):
        cure += " Write a Windows path with `/`."
    return f"{CONFIG_FILE}: is not valid TOML: {error}. {cure}"


def _check_no_stray_characters(entry: dict[str, Any], where: str) -> None:
    """A pasted name or address with an unseen character in it would be sent, and fail with no visible cause."""
    problems = []
    for key, value in entry.items():
        strays = filter(None, map(stray_character, value if key in _SENT_AS_TYPED and isinstance(value, str) else ""))
        if stray := next(strays, None):
            problems.append(f"{where}: the value of `{key}` holds the {stray}. {RETYPE_CURE}")
    refuse_if_any(problems)


def parse_model(entry: object, where: str, earlier: list[ModelConfig]) -> ModelConfig:
    if isinstance(entry, dict) and (misplaced := [key for key in Config.__struct_fields__ if key in entry]):
        raise Refusal(f"{where}: `{misplaced[0]}` is a workspace setting. Move it above the first [[models]].")
    if isinstance(entry, dict):
        _check_no_stray_characters(entry, where)
    model = build(ModelConfig, entry, where)
    if any(model.name == other.name for other in earlier):
        raise Refusal(f"{where}: the `name` {model.name} is used twice. Give each model its own.")
    if model.is_built_in:
        return model
    if not (provider := PROVIDERS.get(model.provider)):
        raise Refusal(f"{where}: `provider` must be {PROVIDER_CHOICES}.")
    model = msgspec.structs.replace(model, max_image_pixels=model.max_image_pixels or DEFAULT_IMAGE_PIXELS)
    if not model.base_url:
        model = msgspec.structs.replace(
            model, base_url=provider.base_url, api_key_env=model.api_key_env or provider.api_key_env
        )
    problems = [f"{where}: {problem}" for problem in extra_field_problems(model)]
    if model.api_style == "responses" and model.provider != "openai":
        problems.append(f'{where}: `api_style = "responses"` needs `provider = "openai"`.')
    if model.name == BASELINE.name:
        problems.append(f"{where}: the `name` baseline belongs to the built-in baseline. Choose another.")
    if not is_http_address(model.base_url):
        problems.append(f'{where}: `base_url` must be the server\'s address, such as "http://127.0.0.1:8080/v1".')
    if not model.model:
        problems.append(f"{where}: `model` is missing. Add the server's name for the model, in quotes.")
    refuse_if_any(problems)
    return model


def is_http_address(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and text.split() == [text]
    except ValueError:
        return False
