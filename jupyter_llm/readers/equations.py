"""Equations of Office (OMML) and of the web (MathML) on one line, as in c=√(a²+b²)."""

import re
from typing import Any

from jupyter_llm.readers.typography import subscript, superscript

_ONE_TERM = re.compile(r"[\d.]+|\w|[^\W\d_]+|\([^()]*\)")
_UNDRAWN_OPERATOR = re.compile("[\u2061-\u2064]")


def office_equation(node: Any) -> str:
    """From an element whose tags have lost their namespaces."""

    def part(name: str) -> str:
        return "".join(map(office_equation, node.iterchildren(name)))

    def each(name: str) -> list[str]:
        return [office_equation(child) for child in node.iterchildren(name)]

    def setting(name: str, default: str) -> str:
        found = node.find(f"{node.tag}Pr/{name}")
        return default if found is None else str(found.get("val", ""))

    match node.tag:
        case "t":
            return _UNDRAWN_OPERATOR.sub(" ", node.text or "")
        case "del" | "moveFrom":
            return ""
        case "f":
            return _fraction(part("num"), part("den"), has_bar=setting("type", "") != "noBar")
        case "sSup" | "sSub" | "sSubSup":
            return _scripted(part("e"), part("sub"), part("sup"))
        case "sPre":
            return _scripted("", part("sub"), part("sup")) + part("e")
        case "limLow":
            return _scripted(part("e"), part("lim"), "")
        case "limUpp":
            return _scripted(part("e"), "", part("lim"))
        case "rad":
            return _root(part("e"), part("deg"))
        case "nary":
            return f"{_scripted(setting('chr', '∫'), part('sub'), part('sup'))} {part('e')}"
        case "d":
            return setting("begChr", "(") + setting("sepChr", "|").join(each("e")) + setting("endChr", ")")
        case "func":
            name, argument = part("fName").strip(), part("e")
            return name + (argument if argument.startswith("(") else f"({argument})")
        case "acc":
            return _term(part("e")) + setting("chr", "\N{COMBINING CIRCUMFLEX ACCENT}")
        case "bar":
            return _term(part("e")) + ("\u0305" if setting("pos", "") == "top" else "\u0332")
        case "m":
            return "; ".join(each("mr"))
        case "mr":
            return ", ".join(each("e"))
        case "eqArr":
            return "; ".join(each("e")).replace("&", "")
        case "oMathPara":
            return "\n".join(each("oMath"))
    return "".join(map(office_equation, node))


def web_equation(node: Any) -> str:
    if node.tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    parts = [web_equation(child) for child in node]
    match node.tag, parts:
        case "mfrac", [above, below]:
            return _fraction(above, below, has_bar=node.get("linethickness") not in ("0", "0pt", "0px"))
        case "msup" | "mover", [base, above]:
            return _scripted(base, "", above)
        case "msub" | "munder", [base, below]:
            return _scripted(base, below, "")
        case "msubsup" | "munderover", [base, below, above]:
            return _scripted(base, below, above) + " "
        case "mroot", [base, degree]:
            return _root(base, degree)
        case "msqrt", _:
            return _root("".join(parts), "")
        case "mfenced", _:
            return f"{node.get('open', '(')}{', '.join(parts)}{node.get('close', ')')}"
        case "mtable", _:
            return "; ".join(parts)
        case "mtr", _:
            return ", ".join(parts)
    return _UNDRAWN_OPERATOR.sub(" ", (node.text or "").strip()) + "".join(parts)


def _fraction(above: str, below: str, *, has_bar: bool) -> str:
    # The brackets keep 2 and a half from becoming 21/2.
    return f"({_term(above)}/{_term(below)})" if has_bar else f"{above}; {below}"


def _scripted(base: str, below: str, above: str) -> str:
    return base + subscript(below) + superscript(above)


def _root(base: str, degree: str) -> str:
    return f"√({base})" if not degree else f"({base})^(1/{_term(degree)})"


def _term(text: str) -> str:
    return text if _ONE_TERM.fullmatch(text) else f"({text})"
