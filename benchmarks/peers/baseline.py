"""The plain way: one shared async client, eight requests in flight, image first, each PNG re-encoded by Pillow."""

import asyncio
import base64
import io
import json
import sys
from pathlib import Path

import httpx
from PIL import Image

JOB = json.loads(Path(sys.argv[1]).read_text())


async def ask(client, room, url, question):
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": question}]
    body = {
        "model": "m",
        "messages": [{"role": "user", "content": content}],
        "temperature": 0,
        "max_tokens": JOB["max_tokens"],
    }
    async with room:
        reply = await client.post(f"{JOB['url']}/chat/completions", json=body)
    return reply.raise_for_status().json()["choices"][0]["message"]["content"]


async def judge(client, room, path):
    buffer = io.BytesIO()
    Image.open(path).save(buffer, "PNG")
    url = f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    return await asyncio.gather(*(ask(client, room, url, question) for question in JOB["questions"]))


async def main():
    room = asyncio.Semaphore(8)
    async with httpx.AsyncClient(timeout=3600, trust_env=False) as client:
        answers = await asyncio.gather(*(judge(client, room, path) for path in JOB["figures"]))
    Path(sys.argv[1]).with_suffix(".answers").write_text(json.dumps(answers))


asyncio.run(main())
