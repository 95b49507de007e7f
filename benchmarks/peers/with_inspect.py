"""The same requests through Inspect AI, with no display and no scorer. It runs in an environment of its own."""

import json
import os
import sys
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ContentImage, ContentText

JOB = json.loads(Path(sys.argv[1]).read_text())
os.environ["BENCH_API_KEY"] = "none"
samples = [
    Sample([ChatMessageUser(content=[ContentImage(image=path), ContentText(text=question)])])
    for path in JOB["figures"]
    for question in JOB["questions"]
]
(log,) = eval(
    Task(samples),
    model="openai-api/bench/m",
    model_base_url=JOB["url"],
    max_connections=8,
    temperature=0,
    display="none",
    log_realtime=False,
    log_dir=sys.argv[2],
)
sys.exit(log.status != "success")
