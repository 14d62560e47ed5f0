"""E-mail addresses, URLs, handles and IP addresses. One that is malformed is no less personal."""

import ipaddress
from collections.abc import Iterator

import regex

from jupyter_llm.redaction.spans import Span, spans_of

_FLAGS = regex.VERBOSE | regex.IGNORECASE
# Chinese, Japanese and Thai put no space around an address.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_WRAP = r"(?:[ ]{0,3}\r?\n[ \t>]{0,40})"
_ENDINGS = (
    "(?:com|org|net|edu|gov|mil|info|biz|name|io|ai|app|dev|blog|shop|site|online|xyz|social|co|me|tv|eu|uk|us|ca|au"
    "|nz|ie|de|at|ch|fr|be|nl|es|pt|it|se|no|dk|fi|cz|hu|ro|gr|tr|ru|ua|in|cn|jp|kr|sg|br|mx|ar|za|ng|ke)"
)
_LOCAL = rf"(?:(?!{_UNSPACED})[\w.%+'\#$&*~^!-])"
_LABEL = rf"(?:(?:(?!{_UNSPACED})[\w-]){{1,80}}+|{_UNSPACED}{{1,20}}+)"
_DOT = r"(?:[ ]?[\[({<][ ]?(?:dot|\.)[ ]?[\])}>][ ]?|[ ]dot[ ])"
_DOMAIN = rf"""
    {_LABEL} (?:{_WRAP}{_LABEL}(?=\.\w))?
    (?: \s{{0,3}}[.,]\s{{0,40}}(?<=[\s,]|\s\.)(?-i:{_ENDINGS})\b(?:(?<=com|org|net|edu|gov|uk)|(?![ ]\w))
      | (?:{_WRAP}?\.{{1,2}}|{_DOT}) (?!{_UNSPACED}{{3}}){_LABEL} ){{0,8}}
"""
_EMAIL = regex.compile(
    rf"""
    (?: (?<!{_LOCAL}) [.'*]*+ \K {_LOCAL}++ (?:(?:{_DOT}|(?<=[._-]){_WRAP}){_LOCAL}{{1,64}}+){{0,3}}
      | "[^"\n]{{1,64}}" | (?<!{_UNSPACED}){_UNSPACED}++(?=@{_LABEL}\.\w) )
    (?: @{{1,2}} (?=[\w.-]{{0,80}}\p{{L}}|\[?\d+\.\d+\.\d) \[? | [ ]?[\[({{<][ ]?(?:at|@)[ ]?[\])}}>][ ]?
      | (?:\s{{0,40}}@\s{{1,40}}|\s{{1,40}}@(?=[\w.-]{{1,80}}\.{_ENDINGS}\b)) (?={_LABEL}[ ]?\.[ ]?\p{{L}})
      | [ ]at[ ] (?={_LABEL}{_DOT}) )
    {_DOMAIN}
    """,
    _FLAGS,
)
_PATH = rf"""(?:(?!{_UNSPACED}(?<![/=]{_UNSPACED}{{1,20}}))[^\s<>"“”，。])"""
_URL = regex.compile(
    rf"""
    (?: (?:h[tx]{{2}}ps?|s?ftps?|file|wss?|s3|ssh|smb):/{{1,3}} | (?<![a-z])[a-z]{{2,12}}:// | www\d?\.{_WRAP}?
      | (?<![a-z\d-]\.?) (?:[a-z\d-]{{1,63}}+(?:\.|\[\.\])){{1,8}} (?:{_ENDINGS}(?![a-z\d-])|[a-z]{{2,12}}(?=/\w))
        (?=[/:?]\S|(?P<bare>)) )
    (?(bare)|{_PATH}++ (?:(?<=[/_=?&-]){_WRAP}(?=[\w-]{{0,80}}(?:[./=_-]\w|\d)){_PATH}++){{0,5}})
    """,
    _FLAGS,
)
_HANDLE = regex.compile(
    rf"""
    (?<![a-z\d@]) @ (?!\d{{1,4}}(?:[ap]m)?\b) {_LABEL} (?:[.@]{_LABEL}){{0,5}}
    | (?<![\w/]) /?u/[\w-]{{3,30}}
    | \b (?:user[ ]?(?:name|id)|screen[ ]?name|gamertag|(?:my|his|her)[ ](?:login|handle)|skype|instagram|telegram)
      (?:[ ]?[:=]\s{{0,3}}|(?<=name|id|tag|handle)[ ]is[ ]) ["']? \K \w[\w.\#-]{{1,40}}(?<!\.)
    """,
    _FLAGS,
)
_OCTET = r"(?:25[0-5]|2[0-4]\d|[01]?\d?\d)"
_IP = regex.compile(
    rf"""
    (?<!\d\.?) {_OCTET} (?:(?:{_WRAP}?\.{_WRAP}?|[ ]\.[ ]|{_DOT}){_OCTET}){{3}} (?!\d|\.\d\d?\b)
    | (?<![\da-f]) [\da-f]{{2}} (?:[:-][\da-f]{{2}}){{5}} (?![\da-f])
    """,
    _FLAGS,
)
_IPV6 = regex.compile(r"(?<![\da-f])(?:[\da-f]{0,4}:){2,7}(?:[\da-f]{1,4}|(?<=::))(?![\da-f])", regex.IGNORECASE)


def find_internet(text: str) -> Iterator[Span]:
    emails = list(spans_of(_EMAIL, text, "email"))
    yield from emails
    inside = {position for span in emails for position in range(span.start, span.end)}
    for found in _URL.finditer(text):
        if found.start() not in inside:
            yield Span(found.start(), found.start() + len(found[0].rstrip(".,;:!?)]}'*")), "url")
    yield from (span for span in spans_of(_HANDLE, text, "handle") if span.start not in inside)
    yield from spans_of(_IP, text, "ip")
    yield from (Span(*found.span(), "ip") for found in _IPV6.finditer(text, overlapped=True) if _is_ipv6(found[0]))


def _is_ipv6(text: str) -> bool:
    try:
        ipaddress.IPv6Address(text)
    except ValueError:
        return False
    return len(text) > 6 and any(map(str.isdigit, text))  # A slice such as [1::2] is valid too.
