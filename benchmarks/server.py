"""A loopback model server that costs next to nothing, in a process of its own."""

import asyncio
import json
import random
import subprocess
import sys
import zlib
from contextlib import contextmanager
from urllib.request import urlopen

_WORDS = (
    "the points follow fitted curve from first delay to floor with scatter at level of shot noise population decays "
    "exponential lifetime sweep window residuals show no trend baseline contrast readout amplitude tail flat is and a"
)
_VARIANTS = 250


def _answers(seed):
    """Six answers of 4 KB in all, and a review, each by a word of its question. One figure in ten fails."""
    rng = random.Random(seed)

    def prose(words):
        return " ".join(rng.choices(_WORDS.split(), k=words)).capitalize() + "."

    axis = {"label": "Delay (μs)", "scale": "linear", "range": [0, 300]}
    status, outcome = ("SUCCESS", "Expected behavior") if seed % 10 else ("SHORT_T1", "Anomalous behavior")
    return {
        b"Decision:": f"Decision: PASS\nPrimary reason: {prose(60)}",
        b"Status:": f"Status: {status}\nSuggested range: N/A\nNotes: {prose(80)}",
        b"plot_type": json.dumps({"plot_type": "scatter", "x_axis": axis, "y_axis": axis, "main_features": prose(90)}),
        b"Classification:": f"Classification: {outcome}\nReason: {prose(90)}",
        b"Assessment:": f"Assessment: Reliable\nReason: {prose(90)}",
        b"Extract": '{"t1": 50.0, "t2_echo": 60.0, "t2_star": 20.0, "rabi_frequency": 12.5}',
        b"": prose(250),
    }


class Server:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}/v1"

    def take(self):
        """The calls since the last look, and the seconds from the first's arrival to the last's answer."""
        with urlopen(f"{self.url}/counts") as reply:
            return json.load(reply)

    def answer_batch(self, lines):
        """The results of a batch file of requests."""
        results = []
        for request in map(json.loads, lines.splitlines()):
            with urlopen(f"{self.url}/chat/completions", json.dumps(request["body"]).encode()) as reply:
                response = {"status_code": 200, "body": json.load(reply)}
            results.append(json.dumps({"custom_id": request["custom_id"], "response": response}))
        return "\n".join(results)


@contextmanager
def serving(delay=0.0, port=0):
    with subprocess.Popen(
        [sys.executable, __file__, str(delay), str(port)], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield Server(int(process.stdout.readline()))
        finally:
            process.kill()


def _completion(text):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
    usage = {"prompt_tokens": 600, "completion_tokens": 40, "total_tokens": 640}
    return json.dumps(
        {"id": "c", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice], "usage": usage}
    ).encode()


async def _serve(delay, port):
    variants = [{mark: _completion(text) for mark, text in _answers(seed).items()} for seed in range(_VARIANTS)]
    loop, times = asyncio.get_running_loop(), []

    async def answer(reader, writer):
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                reply = b"{}"
                if head.startswith(b"post"):
                    body = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                    arrived = loop.time()
                    await asyncio.sleep(delay)
                    start = body.rfind(b"base64,")
                    end = body.find(b'"', start)
                    # The question comes last, but for the judged figure.
                    text = (body[:start] + body[end:])[-2500:]
                    # The end of the image picks the answers, so one figure always gets the same.
                    replies = variants[zlib.crc32(body[end - 64 : end]) % _VARIANTS]
                    reply = next(reply for mark, reply in replies.items() if mark in text)
                    times.append((arrived, loop.time()))
                elif b"/counts" in head:
                    reply = json.dumps([len(times), times[-1][1] - min(times)[0] if times else 0]).encode()
                    times.clear()
                writer.write(
                    b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
                    % (len(reply), reply)
                )
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", port, limit=2**22, backlog=512)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(float(sys.argv[1]), int(sys.argv[2])))
