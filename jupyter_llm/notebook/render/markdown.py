"""Making a model's Markdown safe to show.

JupyterLab, VS Code and nbconvert each read Markdown a little differently, so patching the model's text
would leave gaps. It is parsed with HTML, links and images off, and written anew in the plainest form.
"""

import itertools
import re
import textwrap
from collections.abc import Callable

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode as Node

from jupyter_llm.common.escaping import escape, escape_all
from jupyter_llm.common.terminal import printable

_MATH = re.compile(
    r"\$\$(?P<display>[^$]+)\$\$|\\\[(?P<bracketed>[^$]+?)\\\]|(?P<environment>\\begin\{(\w+\*?)\}[^$]*?\\end\{\4\})"
    r"|\\\((?P<round>[^$]+?)\\\)|(?<![\w$])\$(?P<inline>[^\s$](?:[^$\n]*[^\s$\\])?)\$(?![\w$])"
)
# TeX that can link, fetch, style or define, and Markdown that would be live where maths is not read.
_UNSAFE_MATH = re.compile(
    r"\\(href|url|style|class|cssId|data|require|includegraphics|html|unicode|bbox|mmlToken|[gex]?def|let(?![a-z])|"
    r"(re)?new|Declare|csname)|`|!\[|\]\(|@@|\\$"
)
# The parser reads no blocks below this depth. Emphasis has no such limit, and would overflow the stack.
_DEEPEST = 20
_DRAWN_LANGUAGES = ("mermaid", "math", "latex-display")
_ALIGNMENTS = {"text-align:left": ":--", "text-align:center": ":-:", "text-align:right": "--:"}


def _read_math(state: StateInline, silent: bool) -> bool:
    found = _MATH.match(state.src, state.pos, min(state.posMax, state.pos + 2000))
    if not found:
        return False
    formula = " ".join(found[found.lastgroup or 0].split())
    if not silent:
        if formula and not _UNSAFE_MATH.search(formula) and formula.count("{") == formula.count("}"):
            token = state.push("math", "", 0)
            token.meta["typed"] = found[0]
            token.content, token.markup = formula, "$" if found.lastgroup in ("round", "inline") else "$$"
        else:
            state.pending += found[0].replace("\n", " ")
    state.pos = found.end()
    return True


_PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": _DEEPEST}).enable(["table", "strikethrough"])
_PARSER.disable(["link", "image", "autolink", "reference", "entity"])
_PARSER.inline.ruler.before("escape", "math", _read_math)


class GrowingMarkdown:
    """Renders a text that only grows, parsing no more than its last blocks each time."""

    def __init__(self) -> None:
        self._settled: list[str] = []
        self._settled_length = 0

    def render(self, text: str) -> str:
        parsed = _blocks_of(printable(text)[self._settled_length :])
        blocks = [_whole(*each) for each in parsed]
        shown = "\n\n".join([*self._settled, *blocks])
        # An unfinished last line can still join the block before it, so two stay open.
        if len(parsed) > 2:
            self._settled += blocks[:-2]
            self._settled_length += sum(len(source) + 1 for _, source in parsed[:-2])
        return shown


def safe_markdown(text: str) -> str:
    return GrowingMarkdown().render(text)


def fenced(code: str, language: str) -> str:
    return _code(printable(code), language, quoted=False)


def as_inert_html(text: str, draw_code: Callable[[str, str], str]) -> str:
    """For a page with no Markdown renderer. `draw_code` gets each block's code and language. Maths stays as typed."""
    tokens: list[Token] = []
    for node, source in _blocks_of(printable(text)):
        if _is_lossy(node, source):
            tokens.append(Token("fence", "code", 0, content=source))
            continue
        for each in node.walk():
            if each.type in ("em", "strong", "s") and _is_literal(each) and each.nester_tokens:
                for mark in each.nester_tokens:
                    mark.meta["literal"] = True
        tokens += node.to_tokens()
    for token in itertools.chain(tokens, *(each.children or () for each in tokens)):
        if token.type in ("fence", "code_block"):
            token.type, token.content = "html_block", draw_code(token.content, token.info.strip())
        elif token.type == "math":
            token.type, token.content = "text", token.meta["typed"]
        elif token.meta.get("literal"):
            token.type, token.content = "text", token.markup
        elif token.type == "softbreak":
            token.type = "hardbreak"
    return str(_PARSER.renderer.render(tokens, _PARSER.options, {}))


def _blocks_of(source: str) -> list[tuple[Node, str]]:
    """Each with its own lines. Together they are all of the source."""
    lines, nodes = source.split("\n"), _parse(source).children
    cuts = [0, *(node.map[0] if node.map else 0 for node in nodes[1:]), len(lines)]
    return [(node, "\n".join(lines[start:stop])) for node, start, stop in zip(nodes, cuts, cuts[1:], strict=False)]


def _parse(source: str) -> Node:
    tokens = _PARSER.parse(source)
    for token in filter(_is_too_deep, tokens):
        token.children, token.meta["too_deep"] = None, True
    return Node(tokens)


def _is_too_deep(token: Token) -> bool:
    inline_depths = itertools.accumulate(child.nesting for child in token.children or ())
    return max(token.level + token.nesting, *inline_depths, 0) >= _DEEPEST


def _whole(node: Node, source: str) -> str:
    if _is_lossy(node, source):
        return _code(source.rstrip("\n") + "\n", "", quoted=False)
    return _block(node, quoted=False)


def _is_lossy(node: Node, source: str) -> bool:
    """Whether a block is nested too deeply, or parsing lost words, as a table's extra cells. Its source is shown."""
    leaves = (leaf for leaf in node.walk() if leaf.type in ("inline", "fence", "code_block"))
    kept = "".join(leaf.content + leaf.info for leaf in leaves)
    numbers = "".join(item.info for item in node.walk() if item.type == "list_item")
    lost_words = sum(map(str.isalnum, kept + numbers)) < sum(map(str.isalnum, source))
    return lost_words or any(each.meta.get("too_deep") for each in node.walk())


def _block(node: Node, quoted: bool) -> str:
    match node.type:
        case "paragraph":
            # Markdown would join the lines of a poem or an address.
            return _inline(node.children[0], line_break="  \n")
        case "heading":
            return f"{'#' * int(node.tag[1])} {_inline(node.children[0])}"
        case "fence" | "code_block":
            return _code(node.content, node.info.strip(), quoted)
        case "blockquote":
            return textwrap.indent(_blocks(node, quoted=True) or " ", "> ", lambda _line: True)
        case "bullet_list" | "ordered_list":
            tight = all(child.hidden for item in node.children for child in item.children if child.type == "paragraph")
            items = [_item(item, quoted) for item in node.children]
            has_code = any("```" in item or "<pre>" in item for item in items)
            return ("\n" if tight and not has_code else "\n\n").join(items)
        case "table":
            return _table(node)
    return "___"


def _blocks(parent: Node, quoted: bool) -> str:
    text = ""
    for child in parent.children:
        previous = child.previous_sibling
        if previous is not None:
            text += "\n" if previous.hidden and child.type.endswith("_list") else "\n\n"
        text += _block(child, quoted)
    return text


def _item(item: Node, quoted: bool) -> str:
    marker = f"{item.info}{item.markup} "
    return marker + _blocks(item, quoted).replace("\n", "\n" + " " * len(marker))


def _code(code: str, info: str, quoted: bool) -> str:
    if not re.fullmatch(r"[\w+#.-]*", info):
        code, info = f"{info}\n{code}", ""
    code = code.removesuffix("\n")
    if quoted:  # With no blank line to stop it, JupyterLab's search for maths can run past a fence here.
        return f"<pre><code>{escape_all(code)}</code></pre>"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{'' if info.lower() in _DRAWN_LANGUAGES else info}\n{code}\n{fence}"


def _table(table: Node) -> str:
    rows = [row.children for section in table.children for row in section.children]
    lines = [[_inline(cell.children[0]) for cell in row] for row in rows]
    lines.insert(1, [_ALIGNMENTS.get(str(cell.attrs.get("style")), "---") for cell in rows[0]])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _inline(parent: Node, line_break: str = " ") -> str:
    text = ""
    for node in parent.children:
        match node.type:
            case "softbreak" | "hardbreak":
                text += line_break
            case "code_inline":
                plain = node.content.strip() == node.content != "" and not re.search(r"[`|$\\@]", node.content)
                text += f"`{node.content}`" if plain else f"<code>{escape_all(node.content)}</code>"
            case "math":
                formula = node.content.replace("\\|", "\\Vert ").replace("|", "\\vert ")
                text += node.markup + formula.replace("<", "\\lt ").replace(">", "\\gt ").strip() + node.markup
            case "em" | "strong" | "s":
                mark = escape(node.markup) if _is_literal(node) else node.markup
                text += mark + _inline(node, line_break) + mark
            case _:
                text += escape(node.content)
    return text


def _is_literal(emphasis: Node) -> bool:
    """`2*3*4` and `__init__` are not meant as emphasis."""
    before, inside = emphasis.previous_sibling, emphasis.children
    if emphasis.markup == "__":
        return len(inside) == 1 and inside[0].type == "text" and bool(re.fullmatch("[a-z_]+", inside[0].content))
    return before is not None and before.type == "text" and bool(re.fullmatch("[A-Za-z0-9]", before.content[-1:]))
