"""A loopback model server that costs next to nothing, in a process of its own."""

import asyncio
import json
import subprocess
import sys
from contextlib import contextmanager
from urllib.request import urlopen

_FILLER = (
    "The points follow the fitted curve from the first delay to the floor, with scatter at the level of shot noise. "
)
_AXIS = {"label": "Delay (μs)", "scale": "linear", "range": [0, 300]}
_ANSWERS = {
    b"Status:": f"Status: SUCCESS\nSuggested range: N/A\nNotes: {_FILLER}",
    b"plot_type": json.dumps({"plot_type": "scatter", "x_axis": _AXIS, "y_axis": _AXIS, "main_features": _FILLER}),
    b"Classification:": f"Classification: Expected behavior\nReason: {_FILLER}",
    b"Assessment:": f"Assessment: Reliable\nReason: {_FILLER}",
    b"Extract": '{"t1": 50.0, "t2_echo": 60.0, "t2_star": 20.0, "rabi_frequency": 12.5}',
    b"": _FILLER * 4,
}


class Server:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}/v1"

    def take(self):
        """The calls since the last look, and the seconds from the first's arrival to the last's answer."""
        with urlopen(f"{self.url}/counts") as reply:
            return json.load(reply)


@contextmanager
def serving(delay=0.0):
    with subprocess.Popen([sys.executable, __file__, str(delay)], stdout=subprocess.PIPE, text=True) as process:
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


async def _serve(delay):
    replies = {mark: _completion(text) for mark, text in _ANSWERS.items()}
    loop, times = asyncio.get_running_loop(), []

    async def answer(reader, writer):
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                reply = b"{}"
                if head.startswith(b"post"):
                    body = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
                    arrived, text = loop.time(), body[-2500:]
                    await asyncio.sleep(delay)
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

    server = await asyncio.start_server(answer, "127.0.0.1", 0, limit=2**22, backlog=512)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(float(sys.argv[1])))
