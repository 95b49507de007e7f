"""What the scripts that take a reviewer's choices are told: of the workspace, and of a run."""

import secrets
from typing import Any

import msgspec

from qverdict.core import limits
from qverdict.core.files import write_whole
from qverdict.core.hashing import sha256
from qverdict.records.verdict import PullLink
from qverdict.reports.run_report import Report
from qverdict.workspace.checkout import Workspace
from qverdict.workspace.git import REMOTE


def workspace_id(workspace: Workspace, *, is_served: bool) -> str:
    """Keeps two workspaces' baskets apart in one browser."""
    # A job builds the site in a new clone each time, and must not empty its readers' baskets.
    if not is_served and (remote := workspace.git.setting(f"remote.{REMOTE}.url")):
        return sha256(f"{workspace.root} {remote}".encode(errors="replace"))[:16]
    path = workspace.local_folder / "basket-id"
    if not path.exists():
        write_whole(path, secrets.token_hex(8).encode())
    return path.read_text("utf-8")


def workspace_script(workspace: Workspace, *, is_served: bool) -> bytes:
    facts = {"id": workspace_id(workspace, is_served=is_served), "isServed": is_served}
    return b"qverdict.workspace = %s;\n" % msgspec.json.encode(facts)


def review_facts(report: Report, pull: PullLink | None) -> Any:
    evaluations = [
        {"name": evaluation.name, "seen": evaluation.seen, "status": evaluation.status, "verdicts": evaluation.verdicts}
        for evaluation in report.evaluations
        if evaluation.has_answers
    ]
    facts = {"run": report.id, "pull": pull.url if pull else "", "noteLimit": limits.NOTE_CHARACTERS}
    return msgspec.to_builtins(facts | {"evaluations": evaluations})
