"""One patient against the references: ranges, what a report says of a sample, and sign-off."""

from .ranges import reference_groups
from .results import Findings, findings_of, patient_table, sign_off
from .standing import sign_offs, sign_offs_table, usual_group
