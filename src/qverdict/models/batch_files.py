"""OpenAI's batch files, which `vllm run-batch` takes too: one request or one result on each line."""

import codecs
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.files import read_bytes
from qverdict.models.exchange import CallFailed

BATCH_PROVIDERS = ("openai-compatible", "openai")
_ERROR_CHARACTERS = 300


class _Line(msgspec.Struct):
    custom_id: str
    response: dict[str, Any] | None = None
    error: Any = None
    url: Any = None  # only a request has one


@dataclass(frozen=True)
class BatchResult:
    """One line of a file of results."""

    name: str  # its custom_id
    place: str  # its file and line
    response: dict[str, Any]
    error: Any

    def completion(self) -> dict[str, Any]:
        """The body that a server would have answered with. Raises CallFailed for a request that failed."""
        status = self.response.get("status_code") or 200
        # Some versions of vLLM's docs show the completion with nothing round it.
        body = self.response.get("body") if {"body", "status_code"} & self.response.keys() else self.response
        error = self.error or (body.get("error") if isinstance(body, dict) else None)
        if error or status != 200 or not (body and isinstance(body, dict)):
            said = _message_of(error or body or "no reply")[:_ERROR_CHARACTERS]
            raise CallFailed(f"the batch job failed on it ({f'HTTP {status}: ' if status != 200 else ''}{said}).")
        return body


def request_line(name: str, path: str, body: dict[str, Any]) -> bytes:
    return msgspec.json.encode({"custom_id": name, "method": "POST", "url": f"/v1/{path}", "body": body}) + b"\n"


def write_requests(lines: Iterable[bytes], out: Path, most_bytes: int) -> list[Path]:
    """Writes `out`, or `out-1`, `out-2` and so on if one file would be too large. Writes all of them or none."""
    if not out.parent.is_dir():
        raise Refusal(f"{out.parent} is not a folder. Make it, or name another file with --out.")
    # In either form, since a job that finds the older files would answer those again.
    _check_are_free([out, out.with_stem(f"{out.stem}-1")])
    with TemporaryDirectory(dir=out.parent, prefix=".qverdict-") as scratch:
        parts = list(_write_parts(iter(lines), Path(scratch), most_bytes))
        places = [out] if len(parts) == 1 else [out.with_stem(f"{out.stem}-{part.name}") for part in parts]
        _check_are_free(places)
        return [part.rename(place) for part, place in zip(parts, places, strict=True)]


def read_results(path: Path, problems: list[str]) -> Iterator[BatchResult]:
    """A line that cannot be read is put in `problems`, and hides no other."""
    data = read_bytes(path, str(path), limits.BATCH_RESULTS_BYTES)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Refusal(f"{path}: is UTF-16, as PowerShell's `>` saves. Save the file with the UTF-8 encoding.")
    for number, line in enumerate(data.splitlines(), 1):
        # Files that were joined with `cat` have their byte order marks in the middle.
        if not (line := line.strip().removeprefix(codecs.BOM_UTF8)):
            continue
        place = f"{path}:{number}"
        try:
            found = msgspec.json.decode(line, type=_Line)
        except (ValueError, RecursionError):
            problems.append(f"{place}: is cut short, or is no result with a `custom_id`.")
            continue
        if found.url and not (found.response or found.error):
            raise Refusal(f"{path}: holds requests. Import the file of results that the batch job made from it.")
        if len(line) > limits.REPLY_BYTES:
            problems.append(f"{place}: is over the limit of {limits.megabytes(limits.REPLY_BYTES)} for a reply.")
        else:
            yield BatchResult(found.custom_id, place, found.response or {}, found.error)


def _check_are_free(places: Iterable[Path]) -> None:
    for place in filter(Path.exists, places):
        raise Refusal(f"{place} already exists. Remove it, or name another file with --out.")


def _write_parts(lines: Iterator[bytes], folder: Path, most_bytes: int) -> Iterator[Path]:
    line = next(lines, None)
    for number in count(1):
        if line is None:
            return
        if len(line) > most_bytes:
            raise Refusal(
                f"One request takes {len(line) / limits.MB:.2g} MB, more than a file may. "
                "Raise --megabytes, or plan a run with fewer examples or a lower `max_image_pixels`."
            )
        with (part := folder / str(number)).open("wb") as file:
            for _ in range(limits.BATCH_REQUESTS):
                if line is None or file.tell() + len(line) > most_bytes:
                    break
                file.write(line)
                line = next(lines, None)
        yield part


def _message_of(error: Any) -> str:
    for key in ("error", "message"):
        if isinstance(error, dict) and error.get(key):
            error = error[key]
    return " ".join(str(error).split())
