"""NVIDIA's QCalEval benchmark: its import, prompts, reading rules and score. The rest knows it as a Questionnaire."""

QCALEVAL_TASK = "QCalEval"


QCALEVAL_CHIP = "qcaleval"


CREDIT = "QCalEval (nvidia/QCalEval), by NVIDIA, CC BY 4.0"
