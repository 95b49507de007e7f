"""A corpus: each task's reference answer in four forms."""

from typing import Annotated

import msgspec

from qverdict.programs.documents import Document


class Forms(msgspec.Struct, frozen=True):
    program: str  # alone, in a fenced block
    layer: str  # with every result and the seal
    request: str  # the layer with only its request
    job: str  # the same program and request, as JSON


class Answer(msgspec.Struct, frozen=True):
    id: str
    forms: Forms


class Corpus(Document, kw_only=True, tag="qverdict.programs.corpus"):
    made_by = "qverdict programs corpus"

    task_set_sha256: str
    answers: Annotated[list[Answer], msgspec.Meta(min_length=1)]
