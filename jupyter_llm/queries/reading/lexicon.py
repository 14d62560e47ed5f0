"""What is commonly known about the things that tables hold."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


SYNONYMS = (
    _set("salary pay paid wage earn earner income compensation payroll"),
    _set("price cost fare fee charge expensive"),
    _set("revenue sales turnover amount spend spent spender worth"),
    _set("quantity qty units"),
    _set("age old"),
    _set("weight weigh heavy mass"),
    _set("height tall"),
    _set("gender sex"),
    _set("customer client buyer"),
    _set("rating score stars"),
    _set("department dept division"),
    _set("country nation"),
    _set("city town"),
)
VALUE_SYNONYMS = (_set("female woman women f"), _set("male man men m"))
EVENTS = _set("order sale transaction purchase payment booking visit event reading measurement response observation")
"""Any table's rows may be called so."""
PEOPLE = _set("employee worker customer client user member student patient passenger respondent participant applicant")
"""The rows of a table of people may be called so."""
TRAITS = _set("age gender sex salary email birth surname")
"""A table with one of these is a table of people."""
DIMENSIONS = _set("time duration length amount size score figure figures number numbers rate percentage")
"""After a column's name these add nothing, as in "the wait time"."""
COUNTS = _set("quantity qty count num number n pax")
MONEY = _set("revenue sales turnover amount total")
ADDITIVE = MONEY | _set("spend profit quantity qty units count")
"""A group has the sum of these, if the question names no other function."""
LOWER_IS_BETTER = _set(
    "rank position delay time duration wait latency price cost error loss seconds minutes hours days"
)
ENDS = {
    "from": _set("from origin source start departure pickup sender"),
    "to": _set("to dest destination target end arrival dropoff recipient"),
}
UNITS = tuple(
    {spelling: unit.split()[0] for unit in family.split(", ") for spelling in unit.split()}
    for family in (
        "ms milliseconds, seconds second sec secs, minutes minute min mins, hours hour hr hrs, days day, weeks week, "
        "months month, years year yr yrs",
        "grams gram g, kg kilograms kilos, lb lbs pounds, tonnes tons",
        "mm, cm, metres meters metre meter, km kilometres kilometers, miles mile mi, feet foot ft, inches",
        "usd dollars dollar, eur euros euro, gbp",
    )
)
"""For each kind of quantity, the unit that each spelling stands for."""
MEASURES = _set("amount amt value total sum pct percent").union(*UNITS)
"""At the end of a name, these only say how the thing is measured."""
