"""Documents that no reader takes, and how to get one that it does."""

from pathlib import Path

from jupyter_llm.errors import PromptError
from jupyter_llm.readers.office import OLD_CONTAINER, signature

_AS_DOCX = "Open it in Word or LibreOffice, and save it as .docx."
_AS_PPTX = "Open it in PowerPoint or LibreOffice, and save it as .pptx."
_AS_EML = "Open it in the new Outlook or in Outlook on the web, and save it as .eml."
_ADVICE = {
    **dict.fromkeys([".doc", ".dot"], f"is in Word's old format. {_AS_DOCX}"),
    **dict.fromkeys([".ppt", ".pps"], f"is in PowerPoint's old format. {_AS_PPTX}"),
    ".rtf": f"is in Rich Text Format. {_AS_DOCX}",
    ".odt": f"is an OpenDocument text. {_AS_DOCX}",
    ".odp": f"is an OpenDocument presentation. {_AS_PPTX}",
    ".pages": "is a Pages document. Open it in Pages, and export it as Word.",
    ".msg": f"is an Outlook message. {_AS_EML}",
    **dict.fromkeys([".pst", ".ost"], "is an Outlook mailbox. Convert it to .mbox, as with libpst's readpst."),
}


def refuse(file: Path, suffix: str) -> None:
    """Raise an error with advice, if the file is of such a kind."""
    if suffix == ".msg" and signature(file) != OLD_CONTAINER:  # Other programs give this suffix to plain text.
        return
    if suffix in _ADVICE:
        raise PromptError(f"{file} {_ADVICE[suffix]}")
