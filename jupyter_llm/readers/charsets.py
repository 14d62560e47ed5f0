"""Text whose charset is declared, as in a mail or a web page."""

from contextlib import suppress

from jupyter_llm.common.textfiles import decode_text


def decoded(data: bytes, charset: str | None, name: str, encoding: str | None) -> str:
    """A charset means what it does to a browser: "iso-8859-1" is Windows-1252, and "gb2312" is GBK.

    Text that declares none, or does not fit the one that it declares, is read like any text file, in `encoding`.
    """
    import webencodings

    declared = webencodings.lookup(charset or "")
    # ASCII is the default in mail, and so says nothing of other bytes.
    if declared and charset != "us-ascii":
        # Programs that write UTF-8 often leave this declaration in place.
        for each in (webencodings.UTF8, declared) if declared.name == "windows-1252" else (declared,):
            with suppress(UnicodeError):
                text: str = webencodings.decode(data, each, errors="strict")[0]
                return text.replace("\r\n", "\n").replace("\r", "\n")
    return decode_text(data, name, "ascii" if data.isascii() and b"\0" not in data else encoding)
