"""What the baseline is given in place of a model: the labelled examples, each with the answers that it stands for."""

import msgspec

from qverdict.core.errors import Refusal
from qverdict.core.layout import CONFIG_FILE
from qverdict.core.vocabulary import SUCCESS
from qverdict.models.exchange import Exemplar, Image
from qverdict.questions.table import DIAGNOSIS, FIT, OUTCOME, PARAMETERS, READING, SIGNIFICANCE
from qverdict.records.knowledge import Example, Reference
from qverdict.runner.in_progress import RunInProgress


def baseline_exemplars(run: RunInProgress) -> list[Exemplar]:
    plan, knowledge = run.plan, run.plan.knowledge
    if not knowledge.labelled_examples:
        raise Refusal(
            f"{plan.task} ({plan.origin}) has no labelled example for the baseline, which judges where {CONFIG_FILE} "
            "names no model. To judge by your own labels, pass --model learned; `qverdict site serve` has a page for "
            f"giving them. Or add a model to {CONFIG_FILE}, or an example with a `status` to the task's examples/."
        )
    exemplars = []
    for example in knowledge.labelled_examples:
        name = example.figures[-1].sent
        exemplars.append(Exemplar(Image(name, run.content_of(name)), _answers_like(example, knowledge.reference)))
    return exemplars


def _answers_like(example: Example, reference: Reference) -> dict[str, str]:
    """What the baseline says of a figure that looks like this example."""
    is_success = example.status == SUCCESS
    match = f'Baseline: the most similar labelled example is "{example.id}" ({example.status}).'
    return {
        READING: f"{match} The baseline compares pixels, and reads neither the plot nor the prose.",
        OUTCOME: f"Classification: {example.outcome or ('expected' if is_success else 'anomalous')}",
        SIGNIFICANCE: f"{match} Its labels are copied here.",
        FIT: f"Assessment: {example.fit or ('reliable' if is_success else 'unreliable')}",
        PARAMETERS: msgspec.json.encode({parameter.name: None for parameter in reference.parameters}).decode(),
        # The example's range is a value of another measurement.
        DIAGNOSIS: f"Status: {example.status}\nSuggested range: N/A",
    }
