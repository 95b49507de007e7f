"""python -m benchmarks [SUITE...]"""

import compileall
import importlib
import os
import sys
import tempfile
from pathlib import Path

SUITES = ("model_time", "overhead", "history", "commands")
# `llama` needs a server, and the last two the weights. `survival` and `storage` take minutes, and compare nothing.
ON_REQUEST = ("llama", "survival", "storage", "judges", "learned_time")

# As an install does. Without it, some environments compile the source at every start.
compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=1)
for name in sys.argv[1:] or SUITES:
    if name not in SUITES + ON_REQUEST:
        sys.exit(f"There is no suite {name}. Choose from: {', '.join(SUITES + ON_REQUEST)}.")
    with tempfile.TemporaryDirectory(prefix="qverdict-bench-") as scratch:
        config = Path(scratch, "gitconfig")
        config.write_text(
            "[user]\nname = Bench\nemail = bench@example.invalid\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n"
        )
        os.environ["GIT_CONFIG_GLOBAL"] = str(config)
        print(f"\n## {name}\n", flush=True)
        importlib.import_module(f"benchmarks.{name}").run(Path(scratch))
