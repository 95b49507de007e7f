"""What a workspace holds for GitHub Actions: the workflows, and the copy of qverdict that they install."""

from pathlib import Path

import jinja2

from qverdict.workspace.config import Config
from qverdict.workspace.own_wheel import WHEEL_NAME, build_wheel, holds_this_code

WORKFLOWS = ".github/workflows"
WHEELS = ".github/qverdict"
GATE_STATUS = "qverdict/gate"
SITE_ARTIFACT = "qverdict-site"
UPDATE_CURE = "Run `qverdict init --update`, and commit what it changes."
# Those of the starter config's entries, so that choosing one of them needs no update.
_USUAL_SECRETS = (
    "LAB_API_KEY",
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "GEMINI_API_KEY",
    "NVIDIA_API_KEY",
    "OPENROUTER_API_KEY",
)


def workflow_texts(config: Config | None = None) -> dict[str, str]:
    """Each workflow by its path. A job gets only the secrets that it names, so these name the models' keys."""
    config = config or Config()
    # Workflows use Jinja's own braces, so their shared steps are marked with brackets.
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("starters") / "workflows")
    templates = jinja2.Environment("[%", "%]", "[[", "]]", loader=loader, trim_blocks=True)
    own = {model.api_key_env for model in config.models if model.api_key_env and can_be_a_secret(model.api_key_env)}
    templates.globals["secrets"] = [*_USUAL_SECRETS, *sorted(own - set(_USUAL_SECRETS))]
    templates.globals["schedule"] = config.github.schedule
    names = templates.list_templates(["yml"])
    return {f"{WORKFLOWS}/{name}": templates.get_template(name).render() + "\n" for name in names}


def can_be_a_secret(name: str) -> bool:
    return not name.upper().startswith("GITHUB_")


def wheels_in(root: Path) -> list[str]:
    return sorted(f"{WHEELS}/{path.name}" for path in (root / WHEELS).glob("qverdict-*.whl"))


def needs_a_wheel(root: Path) -> bool:
    """Whether this is not qverdict's own repository, whose workflows install the checkout."""
    return not (root / "src/qverdict").is_dir()


def updates_for(root: Path, config: Config) -> dict[str, bytes | None]:
    """Each file that is missing or is not this version's, with its right content. None for one that must go."""
    updates: dict[str, bytes | None] = {}
    for name, text in workflow_texts(config).items():
        path = root / name
        if not path.is_file() or path.read_bytes().splitlines() != text.encode().splitlines():
            updates[name] = text.encode()
    if needs_a_wheel(root):
        wheel = f"{WHEELS}/{WHEEL_NAME}"
        updates |= {name: None for name in wheels_in(root) if name != wheel}
        if not holds_this_code(root / wheel):
            updates[wheel] = build_wheel()
    return updates
