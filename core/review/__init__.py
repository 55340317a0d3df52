"""A score and a reason for each gate, and a person's verdicts."""

from .judging import Verdict, confirmations, give_verdict, judge_gate, verdicts, write_note
from .quantiles import FEWEST_EVENTS, MEDIAN, gate_quantiles
from .scores import THRESHOLD
from .tables import (
    check_table,
    disputed_examples,
    findings,
    flagged_gates,
    is_scored,
    peer_columns,
    samples_key,
    trusted_samples,
    verdicts_table,
)
