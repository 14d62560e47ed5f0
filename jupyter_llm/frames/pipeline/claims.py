"""Reading a verb's claim, and the column that it is checked against."""

from typing import Any

from jupyter_llm.errors import PromptError
from jupyter_llm.frames.pipeline.inputs import Pair, RowReader, reader_of, template_of
from jupyter_llm.labelling.claims import Claim, marks_for, read_claim


def claim_of(frame: Any, claim: object, evidence: Any = None) -> tuple[Claim, RowReader]:
    """With `evidence`, a claim needs no field."""
    if evidence is not None and isinstance(claim, str) and "{" not in claim:
        if not claim.strip():
            raise PromptError('The claim is empty. Write one such as "The service was slow."')
        if claim in list(frame.columns):
            raise PromptError(f'{claim} is a column. To take the claims from it, write "{{{claim}}}".')
        return read_claim(claim, 1, has_evidence=True), reader_of(frame, evidence)
    template = template_of(frame, claim)
    reader = template if evidence is None else Pair(template, reader_of(frame, evidence))
    return read_claim(template.fill(marks_for(template.fields)), len(reader.fields), evidence is not None), reader
