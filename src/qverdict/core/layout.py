"""The names of the files and folders in a workspace."""

import re

CONFIG_FILE = "qverdict.toml"

KNOWLEDGE = "knowledge"  # unless `knowledge_folder` names another
PROMPTS = "prompts"
TASK_RESULTS = "task_results"
RUNS = "runs"
SITE_TEMPLATES = "site_templates"
# The top folders that are never a category of tasks, where those lie at the top.
NOT_KNOWLEDGE = (PROMPTS, TASK_RESULTS, RUNS, SITE_TEMPLATES, "_site")
FOLDER_NAME = r"\w([\w .-]*\w)?"  # each part of `knowledge_folder`

TASK_FILE_NAMES = ("task.md", "index.md")  # by priority

RESULT_FILE = "result.json"

TOPOLOGY_FILE = "topology.yaml"


# Windows takes these names for devices, with any suffix.
WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)
