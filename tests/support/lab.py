"""A real workspace in a temporary folder, driven through the command line."""

import io
import json
import math
import re
import subprocess
import sys
import zlib
from base64 import b64decode
from contextlib import chdir, contextmanager

from click.testing import CliRunner
from PIL import Image, ImageDraw

from qverdict.cli import main
from qverdict.core.targets import Target
from qverdict.results.adding.target_names import TargetFinder, settled
from qverdict.verdicts.comment_syntax import commands_in, parse_judgment, split_run

TASK = "knowledge/one_qubit_coarse/CheckT1"
TASK_FILE = f"{TASK}/task.md"
TASK_TEXT = """\
---
type: qdash.calibration-task
profile: qdash-calibration/v1
name: CheckT1
category: one_qubit_coarse
next_actions:
  SUCCESS: {action: continue}
  NO_SIGNAL: {action: run_task, task: CheckRabi}
---

# CheckT1

Measures the lifetime.

## Expected plot

Population against delay. A good result: one slow decay.

## Common failures

- Short T1 (<20 μs) — the decay ends early; measure again.
- No signal — the trace is flat; check the drive.

## Parameters to extract

- t1: lifetime (μs)

## Recovery

Ask a colleague.
"""


def plot(lifetime, mark=0, **options):
    """A decay. `mark` makes it another measurement, by a row of dots that spells the number."""
    image = Image.new("RGB", (120, 80), "white")
    draw = ImageDraw.Draw(image)
    draw.line([(x, 75 - 70 * math.exp(-x / lifetime)) for x in range(120)], "black", 3)
    for bit in (bit for bit in range(16) if mark >> bit & 1):
        draw.rectangle((50 + 4 * bit, 1, 52 + 4 * bit, 3), "black")
    return encoded(image, **options)


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def unpacked(path):
    """A file's bytes, with those of a site's digest as the browser gets them."""
    data = path.read_bytes()
    return zlib.decompress(b64decode(data.split(b'"')[3])) if data.startswith(b"qverdict.receive(") else data


def git(folder, *arguments):
    done = subprocess.run(["git", *map(str, arguments)], cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Lab:
    def __init__(self, root, server=None):
        self.root, self.server = root, server

    @classmethod
    def create(cls, root, server):
        root.mkdir()
        lab = cls(root, server)
        lab.git("init")
        lab.configure()
        lab.write(TASK_FILE, TASK_TEXT)
        lab.add_example("1-good", "SUCCESS", plot(45), parameters="{t1: 45}")
        lab.add_example("2-short", "SHORT_T1", plot(6), outcome="anomalous")
        for qubit, lifetime, status in ((0, 50, "SUCCESS"), (1, 40, "SUCCESS"), (2, 5, "SHORT_T1")):
            lab.add_result(qubit, plot(lifetime), label={"status": status})
        return lab

    def configure(self, top="", **settings):
        model = {"name": "lab", "provider": "openai-compatible", "base_url": self.server.url, "model": "m", **settings}
        lines = [f"{key} = {json.dumps(value)}" for key, value in model.items() if value is not None]
        self.write("qverdict.toml", "\n".join([top, "[[models]]", *lines, ""]))

    def add_example(self, name, status, figure, outcome="expected", parameters="{}"):
        front_matter = f"---\nstatus: {status}\noutcome: {outcome}\nparameters: {parameters}\n---"
        self.write(f"{TASK}/examples/{name}.md", f"{front_matter}\n# {name}\n\n![]({name}.png)\n\nAbout {name}.\n")
        self.write(f"{TASK}/examples/{name}.png", figure)

    def add_result(self, target, figure, id=None, task="CheckT1", chip="chip", name="plot.png", **fields):
        folder = f"task_results/{chip}/{task}/{id or f'r{target}'}"
        record = {"id": id or f"r{target}", "task": task, "chip": chip, "target": str(target), "figures": [name]}
        self.write(f"{folder}/result.json", json.dumps({**record, **fields}))
        if figure is not None:
            self.write(f"{folder}/{name}", figure)
        return folder

    def write(self, path, content):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, path):
        return (self.root / path).read_text("utf-8")

    def edit(self, path, old, new):
        assert old in self.read(path)
        self.write(path, self.read(path).replace(old, new))

    def git(self, *arguments):
        return git(self.root, *arguments)

    def commit(self, message="Edit"):
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", message)

    @contextmanager
    def branch(self, name="draft"):
        self.git("switch", *([name] if self.git("branch", "--list", name) else ["-c", name]))
        yield
        self.commit()
        self.git("switch", "main")

    def publish(self):
        remote = self.root.parent / "remote.git"
        self.git("clone", "--bare", ".", remote)
        self.git("remote", "add", "origin", remote)
        self.git("fetch", "origin")
        return remote

    def clone(self, name, source=None, *options):
        git(self.root.parent, "clone", *options, (source or self.root).as_uri(), name)
        return Lab(self.root.parent / name, self.server)

    def run(self, *arguments, exit=0):
        with chdir(self.root):
            result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == exit, result.output
        return result

    def json(self, *arguments, exit=0):
        return json.loads(self.run(*arguments, "--json", exit=exit).stdout)

    def evaluate(self, *arguments, exit=0):
        return self.json("evaluate", "CheckT1", "--yes", *arguments, exit=exit)

    def refused(self, *arguments):
        """The error of a command that must change nothing and ask nothing."""
        before = self._state()
        message = self.run(*arguments, exit=2).stderr
        assert self._state() == before
        return message[message.index("Error:") :]

    def start(self, *arguments):
        command = [sys.executable, "-m", "qverdict", *map(str, arguments)]
        return subprocess.Popen(
            command, cwd=self.root, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def stored_text(self, folder="runs"):
        files = (path for path in (self.root / folder).rglob("*") if path.is_file())
        return "".join(unpacked(path).decode(errors="replace") for path in files)

    def _state(self):
        files = sorted(path for path in self.root.rglob("*") if ".git" not in path.parts)
        return files, self.git("for-each-ref"), len(self.server.calls) if self.server else 0


def targets_of(*keys):
    return tuple(Target(key).label for key in keys)


def target_in(name, *known):
    """The target that a file's name gives, with nothing else to go by."""
    named = TargetFinder(map(Target, known)).in_path(name)
    return named and settled(named, name, [], None).target


def judgments_in(body, results=()):
    """Each verdict command of a comment, as its run and its judgment."""
    split = (split_run(c, results.__contains__) for c in commands_in(body) if c.verb in ("agree", "disagree"))
    return [(run, parse_judgment(rest, results.__contains__)) for run, rest in split]


def shared_runs(repository, tree="main:runs"):
    """The ids of the runs that a branch holds."""
    listing = subprocess.run(
        ["git", "ls-tree", "-r", "--name-only", tree], cwd=repository, capture_output=True, text=True
    )
    return set(re.findall(r"-([0-9a-f]{12})/run\.json", listing.stdout))
