"""Every limit on input. docs/limits.md states them for users."""

MB = 1024 * 1024

FIGURE_BYTES = 100 * MB
FIGURE_PIXELS = 80_000_000
STORED_FIGURE_BYTES = 10 * MB
FIGURES_PER_RESULT = 4

TEXT_FILE_BYTES = 1 * MB
NESTING = 20
YAML_NODES = 20_000

TASK_FILES = 200
TASK_BYTES = 50 * MB
ZIP_BYTES = 20 * MB

PROMPT_CHARACTERS = 1_000_000
PROMPT_EXAMPLE_FIGURES = 6
REPLY_BYTES = 2 * MB
REPEATS = 100


def megabytes(size: int) -> str:
    return f"{round(size / MB, 1):g} MB"
