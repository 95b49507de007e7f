"""Where each page is, from the top of the site. A name that a user chose never becomes a path as it is."""

import re
from pathlib import PurePosixPath

from qverdict.core.hashing import sha256
from qverdict.core.targets import Target

TARGETS_PER_PROMPT_PAGE = 16
RUNS = "runs.html"
LABELS = "label/index.html"
MODELS = "models/index.html"


def run(run_id: str) -> str:
    return f"runs/{run_id}.html"


def prompts(run_id: str, position: int) -> str:
    return f"prompts/{run_id}-{position // TARGETS_PER_PROMPT_PAGE + 1}.html"


def comparison(a: str, b: str) -> str:
    return f"compare/{a}-{b}.html"


def digest(run_id: str) -> str:
    return f"digests/{run_id}.js"


def shared_map(task: str, chip: str) -> str:
    return f"digests/map-{_key(f'{chip}/{task}')}.js"


def result(result_path: str, older_page: int | None = None) -> str:
    return f"results/{_key(result_path)}{f'-{older_page}' if older_page else ''}.html"


def chip(name: str) -> str:
    return f"chips/{_slug(name)}.html"


def qubit(chip_name: str, target: Target) -> str:
    """The page of any target of a chip, under every spelling of it."""
    return f"qubits/{_slug(f'{chip_name} {target.identity}')}.html"


def task(name: str) -> str:
    return f"knowledge/{_slug(name)}.html"


def label(task_name: str) -> str:
    return f"label/{_slug(task_name)}.html"


def draft(branch: str) -> str:
    return f"knowledge/draft-{_slug(branch)}.html"


def by_content(folder: str, content_name: str) -> str:
    name = PurePosixPath(content_name.replace("\\", "/")).name
    return f"{folder}/{name[:2].replace('.', '_')}/{name}"


def _key(text: str) -> str:
    return sha256(text.encode(errors="replace"))[:16]


def _slug(name: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', name)[:60]}-{_key(name)[:6]}"
