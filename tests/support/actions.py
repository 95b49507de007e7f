"""Runs a workflow's own `run:` steps as GitHub Actions would, each job on its runner's checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from support.github_server import REPOSITORY
from support.lab import git

# Stands for setup-python's. Its pip has no credentials, and takes only a file or a folder.
# A folder with a qverdict.sh stands for another version.
_PYTHON = """#!/bin/sh
case "$1 $2" in
  "-m venv") for folder; do :; done; mkdir -p "$folder/bin" && cp "$0" "$folder/bin/python" ;;
  "-m pip")
    for source; do :; done
    echo "pip installs $source"
    [ -e "$source" ] || {{ echo "fatal: could not read Username" >&2; exit 1; }}
    printf '#!/bin/sh\\nexec "{python}" -m qverdict "$@"\\n' > "$(dirname "$0")/qverdict"
    [ -f "$source/qverdict.sh" ] && cp "$source/qverdict.sh" "$(dirname "$0")/qverdict"
    chmod +x "$(dirname "$0")/qverdict" ;;
  *) exec "{python}" "$@" ;;
esac
"""
_NO_LFS = """#!/bin/sh
[ "$1" = lfs ] && {{ echo "git: 'lfs' is not a git command." >&2; exit 1; }}
exec "{git}" "$@"
"""


def evaluate(expression, context):
    def look_up(path):
        value = context
        for key in path.split("."):
            value = value.get(key, "") if isinstance(value, dict) else ""
        return value

    def translated(token):
        text = token[0]
        if text[0] == "'" or text.endswith("(") or text == "!=":
            return text
        return {"&&": " and ", "||": " or ", "!": " not "}.get(text, f"look_up({text!r})")

    python = re.sub(
        r"'[^']*'|\w+\(|[a-z][\w.-]*|&&|\|\||!=?", translated, re.sub(r"^\$\{\{|\}\}$", "", expression.strip())
    )
    functions = {"contains": lambda text, part: part.lower() in text.lower(), "cancelled": bool, "fromJSON": json.loads}
    return eval(f"({python})", {"look_up": look_up, **functions})


def filled(value, context):
    return re.sub(r"\$\{\{.*?\}\}", lambda found: str(evaluate(found[0], context)), str(value))


class Actions:
    def __init__(self, github, scratch):
        self.github, self.scratch = github, scratch
        self.artifacts, self.summaries, self.log = {}, [], ""
        self.vars, self.secrets = {}, {}
        self.has_lfs = bool(shutil.which("git-lfs"))
        self.checkouts = []  # of each job
        self._runs = 0
        git(github.remote, "config", "uploadpack.allowFilter", "true")

    def trigger(self, event, action=None, inputs=None, only=None, body=""):
        """Returns the result of each job that ran, by name."""
        pull = self.github.pull()
        payload = {"issue": {"number": 1, "pull_request": {"url": "…"}}, "comment": {"body": body}}
        payload = {"issue_comment": payload, "push": {}, "schedule": {}, "workflow_dispatch": {}}
        payload = payload.get(event, {"pull_request": pull})
        is_from_fork = "pull_request" in payload and pull["head"]["repo"]["full_name"] != REPOSITORY
        github = {"event_name": event, "repository": REPOSITORY, "ref_name": self.github.trunk}
        github |= {"event": {**payload, "repository": {"default_branch": self.github.trunk}}}
        results = {}
        commit = self._commit_of_the_workflows(is_of_a_pull="pull_request" in payload)
        for path in git(self.github.remote, "ls-tree", "--name-only", commit, ".github/workflows/").splitlines():
            workflow = yaml.load(git(self.github.remote, "show", f"{commit}:{path}"), yaml.BaseLoader)
            filters = workflow["on"].get(event)
            types = filters.get("types", [action]) if isinstance(filters, dict) else [action]
            if event in workflow["on"] and action in types and only in (None, Path(path).name):
                self._runs += 1
                # A fork's pull request gets neither variables nor secrets.
                settings = {} if is_from_fork else {"vars": self.vars, "secrets": self.secrets}
                context = {"github": github, "inputs": inputs, "needs": {}, **settings}
                for name, job in workflow["jobs"].items():
                    context["needs"][name] = self._job(job, context, is_from_fork)
                results |= {name: job["result"] for name, job in context["needs"].items() if job["result"] != "skipped"}
        return results

    def _commit_of_the_workflows(self, *, is_of_a_pull):
        """A pull request's own events run the workflows as its merge would leave them."""
        trunk, head = self.github.trunk, self.github.head
        changes = is_of_a_pull and git(self.github.remote, "diff", "--name-only", f"{trunk}...{head}", "--", ".github")
        return head if changes else trunk

    def _job(self, job, context, is_from_fork):
        if not evaluate(job.get("if", "'always'"), context):
            return {"result": "skipped"}
        permissions = {scope: "read" if is_from_fork else level for scope, level in job["permissions"].items()}
        may_write = permissions.get("contents") == "write"
        context = {**context, "github": {**context["github"], "token": self.github.token_for(permissions)}, "steps": {}}
        matrix = job.get("strategy", {}).get("matrix", {"": "fromJSON('[0]')"})
        ((key, values),) = matrix.items()
        passed = [
            self._steps(job, {**context, "matrix": {key: value}}, may_write) for value in evaluate(values, context)
        ]
        outputs = {name: filled(value, context) for name, value in job.get("outputs", {}).items()}
        return {"result": "success" if all(passed) else "failure", "outputs": outputs}

    def _steps(self, job, context, may_write):
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        # A self-hosted runner keeps its checkout from one job to the next.
        is_self_hosted = filled(job["runs-on"], context) != "ubuntu-latest"
        work = self.scratch / "self-hosted" if is_self_hosted else folder / "work"
        work.mkdir(exist_ok=True)
        tools = folder / "tools"
        self._add_tool(tools / "python", _PYTHON.format(python=sys.executable))
        if not self.has_lfs:
            self._add_tool(tools / "git", _NO_LFS.format(git=shutil.which("git")))
        # qverdict is there only once a step has installed it.
        places = [str(tools), *(p for p in os.environ["PATH"].split(os.pathsep) if not Path(p, "qverdict").exists())]
        environment = os.environ | {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": self.github.address,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": str(self._runs),
            "GITHUB_STEP_SUMMARY": str(folder / "summary"),
            "GITHUB_OUTPUT": str(folder / "output"),
            "GITHUB_PATH": str(folder / "path"),
            "RUNNER_TEMP": str(folder),
            # A runner has no Git identity.
            "GIT_CONFIG_GLOBAL": os.devnull,
        }
        has_passed = True
        for step in job["steps"]:
            action, given = step.get("uses", "").partition("@")[0], step.get("with", {})
            condition = step.get("if", "'always'")
            if not (evaluate(condition, context) and (has_passed or "cancelled()" in condition)):
                continue
            if action == "actions/checkout":
                self._check_out(work, {k: filled(v, context) for k, v in given.items()}, may_write)
                has_passed = self.has_lfs or given.get("lfs") != "true"
            elif action == "actions/upload-artifact" and (work / given["path"]).exists():
                self.artifacts[given["name"]] = work / given["path"]
                self.github.upload(given["name"], self._runs)
            elif "run" in step:
                assert "${{" not in step["run"]
                own = {name: filled(value, context) for name, value in step.get("env", {}).items()}
                own["PATH"] = os.pathsep.join([*self._lines(folder / "path"), *places])
                done = subprocess.run(
                    ["bash", "-e", "-c", step["run"]], cwd=work, env=environment | own, capture_output=True, text=True
                )
                self.log += done.stdout + done.stderr
                self.summaries += [path.read_text("utf-8") for path in folder.glob("summary")]
                has_passed = has_passed and not done.returncode
                outputs = dict(line.split("=", 1) for line in self._lines(folder / "output"))
                context["steps"][step.get("id")] = {"outputs": outputs}
        return has_passed

    def _add_tool(self, path, script):
        path.parent.mkdir(exist_ok=True)
        path.write_text(script)
        path.chmod(0o755)

    def _lines(self, path):
        return path.read_text().splitlines() if path.exists() else []

    def _is_reusable(self, work):
        """Clears an earlier job's checkout as actions/checkout does, which starts anew if that fails."""
        branches = "git for-each-ref --format='%(refname:short)' refs/heads"
        script = f"test -d .git; git checkout --detach; {branches} | xargs -r git branch -D"
        script += "; git clean -ffdx; git reset --hard"
        return not subprocess.run(["bash", "-e", "-c", script], cwd=work, capture_output=True).returncode

    def _check_out(self, work, given, may_write):
        branch, depth, patterns = given["ref"], given["fetch-depth"], given.get("sparse-checkout")
        self.checkouts.append(work)
        if not self._is_reusable(work):
            shutil.rmtree(work)
            work.mkdir()
            git(work, "init")
            git(work, "remote", "add", "origin", self.github.remote.as_uri())
        shallow = [f"--depth={depth}", "origin", f"+refs/heads/{branch}:refs/remotes/origin/{branch}"]
        whole = ["--unshallow", "origin"] if (work / ".git/shallow").exists() else ["origin"]
        partial = [f"--filter={given.get('filter', 'blob:none')}"] if patterns or "filter" in given else []
        git(work, "fetch", "--prune", *partial, *(whole if depth == "0" else shallow))
        git(work, "config", "core.sparseCheckout", str(bool(patterns)))
        if patterns:
            # It adds to the patterns that an earlier job left.
            with (work / ".git/info/sparse-checkout").open("a") as file:
                file.write(f"\n{patterns}\n")
        git(work, "checkout", "--force", "-B", branch, f"origin/{branch}")
        if not may_write:
            git(work, "config", "remote.origin.pushurl", work / "forbidden")
