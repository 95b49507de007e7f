"""Each figure is measured beside its peers in one run. docs/performance.md has the method. POSIX only."""

import sys
from pathlib import Path

PROJECT = Path(__file__).parents[1]
# The tests' workspace helper and loopback servers serve here too.
sys.path.append(str(PROJECT / "tests"))
