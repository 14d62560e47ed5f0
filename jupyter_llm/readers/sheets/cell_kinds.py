"""What a cell's text looks like: a number, a date, a code, or the name of a column."""

import re
from collections import Counter
from collections.abc import Iterable

_LONGEST_VALUE = 200
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_KINDS = re.compile(
    r"(?P<missing>[-–—?.*]+|n/?a|nan|none|null|nil|tb[acd]|unknown|pending|missing|-?inf(?:inity)?|#[a-z/0]+[!?]|#n/a)"
    r"|(?P<year>(?:19|20)\d\d)"
    r"|(?P<number>[^\w\s]{0,3}(?-i:[A-Z]{3} )?\s?[^\w\s]?\d[\d,.'’\s]*(?:e[+-]?\d+)?"
    r"\s?(?:[^\W\d]{1,3}|[^\w\s]{1,2})?)"
    rf"|(?P<date>(?:[a-z]{{3,9}},? )?(?:\d+\w{{0,2}}[ ./-]+)?{_MONTH}[ ./-]+\d[\d\s,:.apm]*"
    r"|[+(]?\d[\d\s:./()+tzapm–-]+)"
    r"|(?P<flag>true|false|yes|no)"
    r"|(?P<address>\S+@\S+\.\w+|(?:https?://|www\.)\S+)"
    r"|(?P<code>(?=\S*\d)\S+|[^\w\s]?\d.{0,30})",
    re.I,
)
# Common words in the names of columns, in several languages. The list is model-written.
_LAST_WORDS_LISTED = "id name date number no nr code type text key description status category amount count address"
_WORDS_LISTED = """
    abstract account action activity actual age agent allowance animal answer application area article artist assignee
    attribute author balance benefit body book brand budget business capital case cause change channel chapter city
    claim class client col color colour column comment company complaint condition contact content cost country county
    course created criteria currency customer data day deadline decision definition department detail device discount
    dish division document domain due duration effect email employee end english entity entry error event example
    expense family feature fee feedback field file film first format frequency full function gender genre goal grade
    gross group heading headline hour idea income index industry info ingredient input intent invoice issue item job
    label language last level limit line link list location mail manager manufacturer material meaning measure member
    menu message method metric mobile model month movie net note objective of office option order organisation
    organization origin outcome output owner page paid parameter part participant patient payment period person phase
    phone phrase place plan player policy population position postcode preference price priority problem process
    product profit program programme project prompt property purpose qty quantity quarter query question quote rank
    rate rating reason recipient reference region remark reply request requirement resolution resource respondent
    response responsibility result revenue review risk role room rule salary sale school scope score section sector
    sender sentence sentiment setting severity sex site size skill sku solution song source speaker species stage
    start state step store street student subject summary supplier surname symptom system tag target task tax teacher
    team term terms theme ticket time timestamp title tool topic total town transcript translation tweet unit url
    usage user username utterance value variable vat vehicle vendor version week weight word year zip
    anzahl antwort artikel bemerkung beschreibung betrag betreff bezeichnung datum frage kategorie kommentar kunde land
    nachname nummer ort preis stadt titel vorname wert abteilung adresse avis catégorie commentaire libellé montant nom
    pays prix prénom produit réponse texte titre ville apellido categoría ciudad cliente comentario descripción fecha
    nombre país precio pregunta producto respuesta texto título cidade città commento descrição descrizione nome produto
    prodotto naam omschrijving plaats imię miasto nazwa nazwisko opis адрес вопрос город дата имя название описание
    ответ отзыв текст товар фамилия 名前 氏名 住所 内容 商品 日付 質問 回答 姓名 名称 地址 城市 日期 问题 答案 评论 备注
    이름 주소 내용 날짜
"""
_LAST_WORDS = frozenset(_LAST_WORDS_LISTED.split())
_WORDS = _LAST_WORDS | frozenset(_WORDS_LISTED.split())


def kind_of(cell: str) -> str:
    found = _KINDS.fullmatch(cell) if len(cell) <= _LONGEST_VALUE else None
    return (found and found.lastgroup) or "text"


def kind_of_column(cells: Iterable[str]) -> str:
    """The kind of most of its cells. Years among other numbers are numbers."""
    kinds = Counter(kind for kind in map(kind_of, cells) if kind != "missing")
    if kinds["number"]:
        kinds["number"] += kinds.pop("year", 0)
    words = kinds.pop("text", 0)
    return kinds.most_common(1)[0][0] if kinds.total() > words else "text"


def is_label(cell: str) -> bool:
    """Whether it is a usual name for a column or a form's field, such as "Unit price (€)", "orderId" or "Sent to:"."""
    words = _words(cell)
    if not 0 < len(words) <= 4 or cell.lower() == "no":
        return False
    return cell.endswith(":") or words[-1] in _LAST_WORDS or _WORDS.issuperset(words)


def label_words(cell: str) -> frozenset[str]:
    """Those of its words that are usual in names, unless it is a sentence."""
    words = _words(cell)
    return _WORDS.intersection(words if len(words) <= 4 else ())


def _words(cell: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|\(.*\)", " ", cell[:_LONGEST_VALUE]).lower()
    return [word if word in _WORDS else word.removesuffix("s") for word in re.findall(r"[^\W\d_]+", spaced)]
