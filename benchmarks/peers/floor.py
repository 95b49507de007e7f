"""The least that Python can do: http.client in eight threads, with nothing checked, read or stored."""

import base64
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

JOB = json.loads(Path(sys.argv[1]).read_text())


def work(paths):
    connection = HTTPConnection(urlsplit(JOB["url"]).netloc)
    for path in paths:
        image = {"url": f"data:image/png;base64,{base64.b64encode(Path(path).read_bytes()).decode()}"}
        for question in JOB["questions"]:
            content = [{"type": "image_url", "image_url": image}, {"type": "text", "text": question}]
            body = json.dumps({"model": "m", "messages": [{"role": "user", "content": content}]})
            connection.request("POST", "/v1/chat/completions", body.encode())
            json.loads(connection.getresponse().read())


with ThreadPoolExecutor(8) as pool:
    list(pool.map(work, (JOB["figures"][start::8] for start in range(8))))
