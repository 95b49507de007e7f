"""The limits of time and size hold however a server spreads or packs its reply."""

import gzip
import socket
import threading
import time
import tracemalloc
import zlib
from contextlib import contextmanager, suppress

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.web import ReplyTooLarge, read_capped
from qverdict.models.connection import Connection
from qverdict.models.exchange import CallFailed
from qverdict.records.model_config import ModelConfig
from support.model_server import GOOD_ANSWERS, Raw, completion


def streamed(body, encoding):
    return httpx.Response(200, headers={"Content-Encoding": encoding}, content=iter([body]))


@pytest.mark.parametrize("layers", [1, 2])
def test_a_packed_reply_is_never_unpacked_past_the_limit(layers):
    packed = bytes(60_000_000)
    for _ in range(layers):
        packed = gzip.compress(packed, 1)
    tracemalloc.start()
    with pytest.raises(ReplyTooLarge):
        read_capped(streamed(packed, ", ".join(["gzip"] * layers)), 1_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000


@given(st.binary(min_size=1, max_size=200), st.sampled_from([("gzip", gzip.compress), ("Deflate", zlib.compress)]))
def test_a_packed_reply_is_read_whole_or_not_at_all(body, packing):
    name, pack = packing
    assert read_capped(streamed(pack(body), name), 1000) == body
    with pytest.raises(httpx.DecodingError):
        read_capped(streamed(pack(body)[:-3], name), 1000)


def test_a_run_reads_packed_replies_and_refuses_one_that_unpacks_too_far(lab, server):
    def packed(asked):
        text = " " * 3_000_000 if asked.question == "fit" else GOOD_ANSWERS[asked.question]
        body = httpx.Response(200, json=completion(text).body).content
        return Raw(gzip.compress(body), headers={"Content-Encoding": "gzip"})

    server.script = packed
    problems = lab.evaluate("--target", "0", exit=1)["evaluations"][0]["problems"]
    assert problems == {"fit_reliability": "the reply is over the limit of 2 MB."}


@contextmanager
def trickling(opening, drip):
    """Answers a first request at once, and the next one on that connection for 10 s."""

    def serve():
        with suppress(OSError), listener.accept()[0] as client:
            for reply in (b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}", opening):
                while not client.recv(65536).endswith(b"}"):
                    pass
                client.sendall(reply)
            for _ in range(200):
                client.sendall(drip)
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        thread.join()


@pytest.mark.parametrize(
    ("opening", "drip"),
    [
        (b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a"),
        (b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n", b" "),
        (b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{}", b" "),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;", b"a"),
    ],
    ids=["headers", "interim replies", "body", "body with no length", "chunk header"],
)
def test_timeout_holds_for_a_reply_that_trickles(opening, drip):
    with trickling(opening, drip) as url:
        connection = Connection(ModelConfig(name="m", provider="openai", base_url=url, timeout=0.5, max_retries=0))
        assert connection.post(connection.url("x"), {}) == {}
        started = time.monotonic()
        with pytest.raises(CallFailed, match=r"no reply in 0\.5 s"):
            connection.post(connection.url("x"), {})
        assert time.monotonic() - started < 5
        connection.close()
