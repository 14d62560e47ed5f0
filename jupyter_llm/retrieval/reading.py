"""Documents as a table."""

from pathlib import Path
from typing import TYPE_CHECKING

from jupyter_llm.common.paths import PathLike, path_text
from jupyter_llm.readers.files import by_page
from jupyter_llm.readers.reading import Header, Reading
from jupyter_llm.retrieval.documents import gather

if TYPE_CHECKING:
    import pandas


def read(
    path: PathLike, encoding: str | None = None, *, header: Header = None, hidden: bool = False
) -> "pandas.DataFrame":
    """Read a file, or a folder of them, into a table that is ready for `df.llm`.

    Args:
        path: A file that cannot be read is an error. In a folder it gets a notice, and the rest go on.
        encoding: Of the text files, such as "cp1251". By default each one's is detected.
        header: The row of a CSV file or a sheet that names its columns, counted from 0, or False if it has none.
        hidden: Whether to read hidden sheets, rows, slides and text too.

    Returns:
        The `source`, `page` and `text` of each page of a PDF, each slide, each row of a table, and each message of
        a mailbox. Any other file is one row, with a null `page`. What has no text is left out.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("orders.csv").write_text("item,price\\nlamp,19.50\\n")
        >>> jupyter_llm.read("orders.csv").to_dict("records")
        [{'source': 'orders.csv', 'page': 2, 'text': 'item: lamp\\nprice: 19.50'}]
    """
    import pandas

    documents = gather(Path(path_text(path)), 0, Reading(encoding, header, hidden)).documents
    rows = [(each.source, page, text) for each in documents for text, page, _ in by_page(each.parts, str(each.source))]
    return pandas.DataFrame(rows, columns=["source", "page", "text"]).astype({"page": "Int64"})
