"""Runs a workflow's own `run:` steps as GitHub Actions would, each job on a fresh checkout."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from support.github_server import READ_TOKEN, REPOSITORY, WRITE_TOKEN
from support.lab import git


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

    def trigger(self, event, action=None, inputs=None, only=None, body=""):
        """Returns the result of each job that ran, by name."""
        pull = self.github.pull()
        payload = {"issue": {"number": 1, "pull_request": {"url": "…"}}, "comment": {"body": body}}
        payload = {"issue_comment": payload, "push": {}, "schedule": {}, "workflow_dispatch": {}}.get(
            event, {"pull_request": pull}
        )
        is_from_fork = "pull_request" in payload and pull["head"]["repo"]["full_name"] != REPOSITORY
        github = {"event_name": event, "repository": REPOSITORY, "ref_name": self.github.trunk}
        github |= {"event": {**payload, "repository": {"default_branch": self.github.trunk}}}
        results = {}
        for path in git(
            self.github.remote, "ls-tree", "--name-only", self.github.trunk, ".github/workflows/"
        ).splitlines():
            workflow = yaml.load(git(self.github.remote, "show", f"{self.github.trunk}:{path}"), yaml.BaseLoader)
            filters = workflow["on"].get(event)
            types = filters.get("types", [action]) if isinstance(filters, dict) else [action]
            if event in workflow["on"] and action in types and only in (None, Path(path).name):
                context = {"github": github, "inputs": inputs, "vars": {"QVERDICT_SOURCE": "installed"}, "needs": {}}
                for name, job in workflow["jobs"].items():
                    context["needs"][name] = self._job(job, context, is_from_fork)
                results |= {name: job["result"] for name, job in context["needs"].items() if job["result"] != "skipped"}
        return results

    def _job(self, job, context, is_from_fork):
        if not evaluate(job.get("if", "'always'"), context):
            return {"result": "skipped"}
        may_write = "write" in job["permissions"].values() and not is_from_fork
        context = {
            **context,
            "github": {**context["github"], "token": WRITE_TOKEN if may_write else READ_TOKEN},
            "steps": {},
        }
        matrix = job.get("strategy", {}).get("matrix", {"": "fromJSON('[0]')"})
        ((key, values),) = matrix.items()
        passed = [
            self._steps(job, {**context, "matrix": {key: value}}, may_write) for value in evaluate(values, context)
        ]
        outputs = {name: filled(value, context) for name, value in job.get("outputs", {}).items()}
        return {"result": "success" if all(passed) else "failure", "outputs": outputs}

    def _steps(self, job, context, may_write):
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        work = folder / "work"
        work.mkdir()
        environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "GITHUB_API_URL": self.github.address,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_STEP_SUMMARY": str(folder / "summary"),
            "GITHUB_OUTPUT": str(folder / "output"),
            "RUNNER_TEMP": str(folder),
            # A runner has no Git identity.
            "GIT_CONFIG_GLOBAL": os.devnull,
        }
        for step in job["steps"]:
            action, given = step.get("uses", "").partition("@")[0], step.get("with", {})
            if not evaluate(step.get("if", "'always'"), context) or step.get("name") == "Install qverdict":
                continue
            if action == "actions/checkout":
                self._check_out(work, filled(given["ref"], context), given["fetch-depth"], may_write)
            elif action == "actions/upload-artifact":
                self.artifacts[given["name"]] = work / given["path"]
            elif "run" in step:
                assert "${{" not in step["run"]
                own = {name: filled(value, context) for name, value in step.get("env", {}).items()}
                done = subprocess.run(
                    ["bash", "-e", "-c", step["run"]], cwd=work, env=environment | own, capture_output=True, text=True
                )
                self.log += done.stdout + done.stderr
                self.summaries += [path.read_text("utf-8") for path in folder.glob("summary")]
                if done.returncode:
                    return False
                lines = [line for path in folder.glob("output") for line in path.read_text().splitlines()]
                context["steps"][step.get("id")] = {"outputs": dict(line.split("=", 1) for line in lines)}
        return True

    def _check_out(self, work, branch, depth, may_write):
        git(work, "init")
        git(work, "remote", "add", "origin", self.github.remote.as_uri())
        shallow = [f"--depth={depth}", "origin", f"+refs/heads/{branch}:refs/remotes/origin/{branch}"]
        git(work, "fetch", *(["origin"] if depth == "0" else shallow))
        git(work, "checkout", "-B", branch, f"origin/{branch}")
        if not may_write:
            git(work, "config", "remote.origin.pushurl", work / "forbidden")
