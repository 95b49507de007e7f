"""Workspaces to measure in."""

import json
import shutil
from concurrent.futures import ProcessPoolExecutor

from PIL import Image, ImageDraw, ImageFilter

from benchmarks import PROJECT
from support.lab import Lab, encoded

TASK_FILE = "knowledge/one_qubit_coarse/CheckT1/task.md"
_SAMPLES = sorted(PROJECT.glob("task_results/*/CheckT*/*-q??/figure.png"))


def figure(number):
    """Like a lab's: opaque RGBA, 600 by 360, some 30 KB, and unlike every other."""
    with Image.open(_SAMPLES[number % len(_SAMPLES)]) as sample:
        image = sample.convert("RGBA")
    ImageDraw.Draw(image).text((5, 345), str(number), "black")
    # The sample's figures have fewer colours than a plotting library saves.
    image.paste(image.crop((0, 0, 600, 120)).filter(ImageFilter.SMOOTH))
    return encoded(image)


def figures(numbers):
    with ProcessPoolExecutor() as pool:
        yield from pool.map(figure, numbers, chunksize=16)


def new_lab(root, server, count, **settings):
    root.mkdir()
    lab = Lab(root, server)
    lab.git("init")
    lab.configure(**settings)
    shutil.copytree(PROJECT / "knowledge", root / "knowledge")
    add_results(lab, range(count))
    lab.commit("Start")
    return lab


def add_results(lab, numbers, batch=0, task="CheckT1"):
    sweep = {"time_range": {"value": [0, 300, 51], "value_type": "np.linspace", "unit": "μs"}, "shots": 1024}
    for qubit, data in enumerate(figures(numbers)):
        lab.add_result(
            qubit,
            data,
            id=f"b{batch}-q{qubit}",
            task=task,
            finished_at=f"{2026 + batch}-01-01",
            run_parameters=sweep,
            output_parameters={"t1": {"value": 50.5, "unit": "μs"}},
            label={"status": "SUCCESS"},
        )


def peer_job(lab, **settings):
    """A file that gives a peer the same figures, and the very prompts that qverdict sends for the first of them."""
    prompts = lab.json("preview", "CheckT1", "--target", "0")["prompts"].values()
    job = {
        "url": lab.server.url,
        "questions": [prompt.removeprefix("[figure]\n\n") for prompt in prompts],
        "figures": [str(path) for path in sorted(lab.root.glob("task_results/*/CheckT1/*/*.png"))],
        "max_tokens": 2048,
        **settings,
    }
    path = lab.root.with_suffix(".json")
    path.write_text(json.dumps(job))
    return path
