"""What a task's folder gives a review: its text, its expected images, and the related context that it asks for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from qverdict.core.vocabulary import SUCCESS
from qverdict.figures import Picture
from qverdict.knowledge.documents import Block, Document
from qverdict.knowledge.examples import is_example_file, linked_pictures
from qverdict.knowledge.section_names import heading_key
from qverdict.knowledge.task_folders import TaskFolder, task_file_in
from qverdict.knowledge.task_loader import load_task, read_document, read_task_file
from qverdict.records.knowledge import Example

_RELATED = "related context"
_NOT_SENT = (_RELATED, "recovery", "physical principle", "input parameters", "run parameters")
# A converted task has these under Recovery.
_ALWAYS_SENT = ("evaluation criteria", "analysis guide", "more on the plot")
_HISTORY = re.compile(r"history\s*\(\s*(?:(?:last_n\s*=\s*)?([0-9]{1,2}))?\s*\)", re.IGNORECASE)
_OTHERS = re.compile(r"(neighbou?r_qubits|coupling)\s*\(\s*(\w+(?:\s*,\s*\w+)*)\s*\)", re.IGNORECASE)
_DEFAULT_HISTORY = 5


@dataclass(frozen=True)
class ExpectedImage:
    """A figure that shows what a good result looks like."""

    alt_text: str
    picture: Picture


@dataclass
class RelatedContext:
    """Which other measurements a task's knowledge asks a review to be told of."""

    history: int = 0
    of_neighbours: list[str] = field(default_factory=list)
    of_couplings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Briefing:
    """What a task's folder gives the review of any of its results."""

    text: str
    expected: list[ExpectedImage] = field(default_factory=list)
    related: RelatedContext = field(default_factory=RelatedContext)
    warnings: list[str] = field(default_factory=list)


def read_briefing(task: str, folder: TaskFolder | None, most_images: int) -> Briefing:
    if not folder:
        warning = f"{task} has no knowledge, so the model reviews it with none."
        return Briefing(f"The lab has written nothing about {task}.", warnings=[warning])
    loaded, main = load_task(folder), read_task_file(folder)
    examples = loaded.knowledge.examples
    texts = ["\n".join(_line(block) for block, headings in _placed(main) if _is_sent(block, headings)).strip()]
    documents = [main]
    if guide := next((path for path in folder.files if path.lower() == "review.md"), None):
        documents.append(read_document(folder, guide))
        texts.append(_without_related(folder.files[guide].decode(), documents[-1]))
    if cases := list(_known_cases(folder, examples)):
        texts.append("\n".join(["## Known cases", *cases]))

    expected = list(_expected_plots(folder, main))
    expected += [
        ExpectedImage(example.title, Picture(example.figures[-1], loaded.contents[example.figures[-1].sent]))
        for example in examples
        if example.status == SUCCESS
    ]
    related = _related(documents)
    warnings = [warning for document in documents for warning in document.warnings()]
    return Briefing("\n\n".join(filter(None, texts)), expected[:most_images], related, warnings)


def _placed(document: Document) -> Iterator[tuple[Block, list[str]]]:
    """Each block, with the headings that it stands under."""
    open_headings: dict[int, str] = {}
    for block in document.blocks:
        if block.kind == "heading":
            open_headings = {level: text for level, text in open_headings.items() if level < block.level}
            open_headings[block.level] = heading_key(block.text)
        yield block, list(open_headings.values())


def _is_sent(block: Block, headings: list[str]) -> bool:
    nearest = next((heading for heading in reversed(headings) if heading in _NOT_SENT + _ALWAYS_SENT), None)
    return block.is_text and nearest not in _NOT_SENT


def _line(block: Block) -> str:
    if block.kind == "heading":
        return f"\n{'#' * block.level} {block.text}"
    return f"{'  ' * (block.level - 1)}- {block.text}" if block.kind == "bullet" else block.text


def _without_related(text: str, document: Document) -> str:
    """The text of review.md as it is written, tables and all, less its Related context."""
    is_related_from = {block.line: _RELATED in headings for block, headings in _placed(document)}
    kept, is_related = [], False
    for number, line in enumerate(text.split("\n"), 1):
        is_related = is_related_from.get(number, is_related)
        if not is_related:
            kept.append(line)
    return "\n".join(kept).strip()


def _known_cases(folder: TaskFolder, examples: list[Example]) -> Iterator[str]:
    for example in examples:
        yield f"- {example.title}{f' ({example.status})' if example.status else ''}: {example.diagnosis}"
    # A case without a figure is no example, but its story still helps a review.
    with_figures = {example.id for example in examples}
    for path in filter(is_example_file, folder.files):
        name = PurePosixPath(path).stem
        if path.lower().startswith("cases/") and name not in with_figures:
            document = read_document(folder, path)
            story = " ".join(block.text for block in document.blocks if block.kind == "paragraph")
            yield f"- {document.title.text if document.title else name}: {story}"


def _expected_plots(folder: TaskFolder, document: Document) -> Iterator[ExpectedImage]:
    path = str(task_file_in(folder.listing))
    for block, headings in _placed(document):
        if block.kind == "image" and any(heading.startswith("expected") for heading in headings):
            alt = re.search(rf"!\[([^\[\]\n]+)\]\(<?{re.escape(block.text)}", folder.files[path].decode())
            for picture in linked_pictures(replace(document, blocks=[block]), path, folder.files):
                yield ExpectedImage(alt[1] if alt else PurePosixPath(block.text).stem, picture)


def _related(documents: list[Document]) -> RelatedContext:
    related = RelatedContext()
    for document in documents:
        for block, headings in _placed(document):
            if block.kind != "bullet" or _RELATED not in headings:
                continue
            if history := _HISTORY.fullmatch(block.text):
                related.history = int(history[1] or _DEFAULT_HISTORY)
            elif others := _OTHERS.fullmatch(block.text):
                names = related.of_couplings if others[1].lower() == "coupling" else related.of_neighbours
                names += re.findall(r"\w+", others[2])
            else:
                document.warn(
                    block.line,
                    f"`{block.text}` is not read. Write history(last_n=5) with a number up to 99, "
                    "neighbor_qubits(t1) or coupling(zx_rate).",
                )
    return related
