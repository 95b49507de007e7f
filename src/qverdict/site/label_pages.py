"""Each task's Label page, which needs no run and shows no model's answer, and the list of them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.image_metadata import without_metadata
from qverdict.core.units import is_number
from qverdict.core.wording import counted, time_text
from qverdict.figures import scaled_within
from qverdict.history import History
from qverdict.knowledge.sources import KnowledgeSource
from qverdict.labelled_set import KnownResult, TaskResults
from qverdict.learned.weights import has_weights
from qverdict.questionnaires import questionnaire_of
from qverdict.records.knowledge import StatusNames
from qverdict.records.task_result import Figure, TaskResult, chip_of
from qverdict.records.verdict import GivenLabel
from qverdict.reports.labelling import LabelEvidence, settle
from qverdict.results.selection import in_reading_order, reason_to_skip, recency
from qverdict.site import addresses
from qverdict.site.label_offer import CONSIDERED, OFFERED, Candidate, offer
from qverdict.site.renderer import Renderer
from qverdict.site.task_stamps import TaskStamps

_LONGEST_SIDE = 1600
_FITTED_SHOWN = 3


class LabelProgress(msgspec.Struct, frozen=True):
    """A task as the list of Label pages has it."""

    name: str
    figures: int = 0
    labelled: int = 0
    image: str | None = None
    size: int = 0  # of its page's figures
    problem: str | None = None


@dataclass(frozen=True)
class _Tile:
    key: str
    image: str
    title: str
    result_id: str
    when: str
    line: str
    status: str | None


def write_label_pages(
    history: History, renderer: Renderer, stamps: TaskStamps, source: KnowledgeSource, budget: float
) -> int:
    """Returns the bytes of figures that they show."""
    # A benchmark brings its own answers.
    names = [task for task in sorted(history.trusted.files.chips_by_task()) if questionnaire_of(task).uses_knowledge]
    unit, tasks = renderer.site.unit, []
    for task in names:
        page = _LabelPage(history, renderer, task, stamps.private, budget / len(names))
        inputs = (stamps.of(task), page.room)
        tasks.append(unit(f"label {task}", inputs, LabelProgress, partial(page.write, source)))
    unit("labels", tasks, type(None), partial(renderer.page, addresses.LABELS, "Label", "labels.html", tasks=tasks))
    return sum(task.size for task in tasks)


class _LabelPage:
    def __init__(self, history: History, renderer: Renderer, task: str, private: set[str], room: float) -> None:
        self._history, self._renderer, self._task, self._private = history, renderer, task, private
        self.room, self._used = room, 0
        self._facts: dict[str, Any] = {"figures": {}, "recorded": {}}

    def write(self, source: KnowledgeSource) -> LabelProgress:
        try:
            return self._write(TaskResults(self._history, source.load(self._task).knowledge))
        except Refusal as refusal:
            self._renderer.site.redo_next_time()
            self._renderer.page(addresses.label(self._task), f"Label {self._task}", "problem.html", text=str(refusal))
            return LabelProgress(self._task, problem=str(refusal))

    def _write(self, results: TaskResults) -> LabelProgress:
        usable = [result for result in results.every if not reason_to_skip(results.files, result)]
        shared = [result for result in usable if not self._private.intersection([result.path, *result.figures])]
        paths = {result.path for result in shared}
        labelled = [c for c in _candidates(results.labelled()) if c.known.status and c.known.result.path in paths]
        with_label = {candidate.known.result.path for candidate in labelled}
        others = sorted((result for result in shared if result.path not in with_label), key=recency, reverse=True)
        looked_at = _candidates(results.known(others[:CONSIDERED]))
        unlabelled = [candidate for candidate in looked_at if not candidate.known.status]
        # The labelled set has a picture once, however many targets show it.
        by_key = {candidate.key: candidate for candidate in (*looked_at, *labelled) if candidate.known.status}
        labelled = sorted(by_key.values(), key=lambda candidate: recency(candidate.known.result), reverse=True)

        read = partial(_sent_image, results)
        offered = offer(self._history, results, unlabelled, labelled, read)
        tiles = partial(self._tiles, results, is_of_one_chip=len({chip_of(path) for path in paths}) == 1)
        groups = [(group.title, shown) for group in offered if (shown := list(tiles(group.members)))]
        codes, newest = results.knowledge.reference.codes, _newest_of_each_status(labelled)
        titles = {
            status: status if status in codes else f"{status}, which {self._task} does not have"
            for status in (*sorted(newest.keys() - set(codes)), *codes)
        }
        by_status = {title: shown for code, title in titles.items() if (shown := list(tiles(newest.get(code, []))))}

        waiting = len(unlabelled) + len(others[CONSIDERED:])
        notes = self._notes(
            results,
            not_offered=waiting - sum(len(shown) for _, shown in groups),
            not_shown=len(labelled) - sum(map(len, by_status.values())),
            private=len(usable) - len(shared),
        )
        variables = {"knowledge": results.knowledge, "groups": groups, "labelled": by_status, "notes": list(notes)}
        facts = msgspec.to_builtins(self._facts)
        self._renderer.page(addresses.label(self._task), f"Label {self._task}", "label.html", facts=facts, **variables)
        covers = [*by_status.values(), *(shown for _, shown in reversed(groups))]
        image = covers[0][0].image if covers else None
        return LabelProgress(self._task, waiting + len(labelled), len(labelled), image, self._used)

    def _notes(self, results: TaskResults, *, not_offered: int, not_shown: int, private: int) -> Iterator[str]:
        if not results.knowledge.folder:
            yield (
                f"{self._task} has no knowledge yet, so these are the general statuses. "
                f"`qverdict knowledge new {self._task}` starts a file in which you can name your own."
            )
        if not has_weights():
            yield "Look-alikes are found by thumbnails. `qverdict weights` gets an image model that finds them better."
        if not_offered:
            yield f"Still to come: {counted(not_offered, 'figure')}. They come forward as these are recorded."
        if not_shown:
            yield f"Not shown: {counted(not_shown, 'older labelled figure')}. `qverdict label` changes any label."
        if private:
            yield f"Left out: {counted(private, 'result')} that Git ignores. `qverdict site serve` shows those too."

    def _tiles(self, results: TaskResults, candidates: Iterable[Candidate], *, is_of_one_chip: bool) -> Iterator[_Tile]:
        for candidate in candidates:
            if self._used > self.room:
                return
            result, status = candidate.known.result, candidate.known.status
            judged, chip = result.judged(candidate.figure), chip_of(result.path)
            evidence = self._history.evidence_on(judged, self._history.trusted.label_of(result))
            given = [event for event in evidence.events if isinstance(event, GivenLabel)]
            self._facts["figures"][judged.key] = {
                "figure": judged,
                "name": f"{chip}/{result.task}/{result.id}",
                "states": list(_states(evidence, given, StatusNames.of(results.knowledge))),
                "after": given[-1].at if given else None,
            }
            for label in sorted((label for label in evidence.given if label.choice), key=lambda label: label.version):
                self._facts["recorded"][label.choice] = label.retracted
            panel = result.panel and f"only the panel {result.panel}"
            line = filter(None, [panel, _fitted_text(result) or result.id, None if is_of_one_chip else chip])
            image = self._image_url(results, candidate.figure)
            yield _Tile(
                judged.key,
                image,
                result.target.label,
                result.id,
                time_text(result.finished_at),
                " · ".join(line),
                status,
            )

    def _image_url(self, results: TaskResults, figure: Figure) -> str:
        data = without_metadata(scaled_within(_sent_image(results, figure), _LONGEST_SIDE))
        self._used += len(data)
        return self._renderer.file_url("figures", data, Path(figure.sent).suffix)


def _candidates(results: Sequence[KnownResult]) -> list[Candidate]:
    """A figure that several results of one target show is offered once."""
    every = (Candidate(known, known.figure) for known in results if known.figure)
    return list({candidate.key: candidate for candidate in every}.values())


def _newest_of_each_status(newest_first: Sequence[Candidate]) -> dict[str, list[Candidate]]:
    """The statuses take turns, so that many good figures do not crowd out a rare failure."""
    counts, turns = Counter[str | None](), []
    for at, candidate in enumerate(newest_first):
        counts[candidate.known.status] += 1
        turns.append((counts[candidate.known.status], at))
    chosen, by_status = (newest_first[at] for _, at in sorted(turns)[:OFFERED]), dict[str, list[Candidate]]()
    for candidate in sorted(chosen, key=lambda candidate: in_reading_order(candidate.known.result)):
        by_status.setdefault(str(candidate.known.status), []).append(candidate)
    return by_status


def _states(evidence: LabelEvidence, given: Sequence[GivenLabel], names: StatusNames) -> Iterator[dict[str, object]]:
    """A figure's status with the choice that gave it, and then what each undo in turn would leave."""
    for kept in range(len(given), -1, -1):
        label, choice = settle(replace(evidence, given=given[:kept]), names).label, kept and given[kept - 1].choice
        yield {"status": label and label.status, "choice": choice or None}
        if not choice:
            return


def _sent_image(results: TaskResults, figure: Figure) -> bytes:
    return results.figures.content_of(figure.sent)


def _fitted_text(result: TaskResult) -> str:
    """The lab's own fit, which a rule such as "under 20 μs" needs."""
    values = {name: quantity.without_error() for name, quantity in result.fitted.items()}
    numbers = [f"{name} {q.value:.5g} {q.unit}".strip() for name, q in values.items() if is_number(q.value)]
    return " · ".join(numbers[:_FITTED_SHOWN])
