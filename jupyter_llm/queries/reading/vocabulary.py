"""The English that questions are asked in, whatever the table holds. Each entry lists its phrases, with commas."""

from typing import Any, Literal, NamedTuple


class Extreme(NamedTuple):
    direction: Literal["min", "max"]
    of: str = ""
    """A word for what it measures: "age" for "oldest". Or else "merit" for "best", "amount" for "most", and
    "rows" for "most common"."""


class Comparison(NamedTuple):
    test: Any
    of: str = ""


_MEANINGS: dict[tuple[str, Any], str] = {
    ("filler", None): "the, a, an, all, any, our, my, we, us, i, you, me, they, their, them, it, its, his, her, there, "
    "this, these, those, please, can, could, would, tell, give, find, get, calculate, compute, work out, determine, "
    "want to know, like to know, need, know, overall, altogether, in all, just, only, both, either, also, ever, so far, "
    "to date, currently, still, actually, exactly, then, data, dataset, data set, table, dataframe, data frame, frame, "
    "df, column, field, here, whole, entire, out, up, single, of all time, such, what about, how about",
    (
        "be",
        None,
    ): "is, are, was, were, be, been, being, re, equals, equal, equal to, =, ==, gets, got, marked as, marked, "
    "labelled, labeled, flagged as, flagged, classified as, rated as",
    ("have", None): "has, have, had, having, with, ve",
    (
        "verb",
        None,
    ): "do, does, did, make, makes, made, place, placed, sell, sells, sold, buy, bought, purchase, purchased, "
    "ordered, come, comes, came, coming, go, goes, went, work, works, worked, working, live, lives, lived, living, "
    "located, based, belong, belongs, exist, exists, appear, appears, occur, occurs, occurred, happen, happened, "
    "record, recorded, logged, created, generate, generates, generated, bring, brings, brought, receive, receives, "
    "received, take, takes, took, taken, use, uses, used, using, given, gave, fall, falls, fell, represent, represents, "
    "represented, account for, accounts for, contribute, contributes, contributed, see, saw, seen, handle, handles, "
    "handled, assigned, employ, employs, employed, hold, holds, offer, offers, named, called, reach, reached, done, opened, submitted, "
    "issued, released, published, added, entered, collected, stored, included, listed, found, present, say, says",
    ("preposition", None): "in, into, on, at, from, for, of, during, within, among, amongst, out of, via, as, about",
    ("to", None): "to, through, thru, -, –",
    ("relative", None): "that, where, whose, if, while, whenever",
    ("comma", None): ";, :",
    ("and", None): "and, &, but, plus, as well as, along with",
    ("or", None): "or, nor",
    (
        "not",
        None,
    ): "not, no, non, never, without, except, except for, excluding, exclude, other than, apart from, aside from, "
    "outside, outside of, neither, besides, lack, lacks, lacking, !=, <>, ≠",
    ("truth", True): "true, yes",
    ("truth", False): "false",
    (
        "rows",
        None,
    ): "row, rows, records, entry, entries, observations, cases, instances, items, ones, times, people, "
    "person, persons, individuals, staff, transaction, transactions, purchases, data points, samples",
    (
        "values",
        None,
    ): "value, values, kind, kinds, type, types, name, names, group, groups, level, levels, category, categories, status",
    ("which", None): "which, what, whats, which one",
    ("who", None): "who, whom",
    ("when", None): "when",
    ("list", None): "list, show, display, return all, select, print, filter, fetch, identify",
    ("function", "count"): "how many, number of, count, counts, no of, # of, num of, headcount, head count, how often, "
    "frequency, frequencies, tally, are there any, is there any, were there any, volume of",
    ("function", "sum"): "sum, total, totals, in total, combined, add up, summed, grand total, sum up, aggregate",
    ("function", "mean"): "average, averages, avg, mean, on average, typical, typically",
    ("function", "median"): "median",
    ("function", "std"): "standard deviation, std, stdev, std dev, stddev",
    (
        "function",
        "share",
    ): "share, shares, percentage, percentages, percent, per cent, pct, %, proportion, proportions, fraction, portion",
    ("rate", None): "rate, rates",
    ("how much", None): "how much, how",
    ("distinct", None): "distinct, unique, different, separate",
    (
        "extreme",
        Extreme("max"),
    ): "highest, max, maximum, largest, biggest, greatest, peak, longest, farthest, furthest, strongest",
    ("extreme", Extreme("min")): "lowest, min, minimum, smallest, shortest, nearest, closest, weakest, bottom",
    ("extreme", Extreme("max", "amount")): "most",
    ("extreme", Extreme("max", "sales")): "best selling, bestselling, top selling, most sold",
    ("extreme", Extreme("min", "amount")): "least, fewest",
    ("extreme", Extreme("min", "sales")): "worst selling, least sold",
    (
        "extreme",
        Extreme("max", "rows"),
    ): "most common, most commonly, most frequent, most frequently, most often, most popular, commonest, busiest, mode",
    (
        "extreme",
        Extreme("min", "rows"),
    ): "least common, least frequent, least frequently, least often, least popular, rarest, quietest",
    ("extreme", Extreme("max", "merit")): "best, top, leading, fastest, quickest",
    ("extreme", Extreme("min", "merit")): "worst, slowest",
    ("extreme", Extreme("max", "date")): "latest, last, newest, most recent, most recently",
    ("extreme", Extreme("min", "date")): "earliest, first",
    ("extreme", Extreme("max", "age")): "oldest, eldest",
    ("extreme", Extreme("min", "age")): "youngest",
    ("extreme", Extreme("max", "price")): "most expensive, priciest, costliest, dearest",
    ("extreme", Extreme("min", "price")): "cheapest, least expensive",
    ("extreme", Extreme("max", "weight")): "heaviest",
    ("extreme", Extreme("min", "weight")): "lightest",
    ("extreme", Extreme("max", "height")): "tallest",
    ("extreme", Extreme("max", "temperature")): "hottest, warmest",
    ("extreme", Extreme("min", "temperature")): "coldest, coolest",
    (
        "compare",
        Comparison(">"),
    ): ">, over, above, more than, greater than, higher than, larger than, bigger than, longer than, "
    "exceed, exceeds, exceeded, exceeding, in excess of, beyond",
    ("compare", Comparison("<")): "<, under, below, less than, fewer than, lower than, smaller than, shorter than",
    ("compare", Comparison(">=")): ">=, ≥, at least, greater than or equal to, more than or equal to, at or above",
    ("compare", Comparison("<=")): "<=, ≤, at most, up to, less than or equal to, at or below",
    ("compare", Comparison(">", "date")): "after, later than, newer than",
    ("compare", Comparison("<", "date")): "before, earlier than, prior to",
    ("compare", Comparison(">=", "date")): "since, on or after, in or after, starting, starting from",
    ("compare", Comparison("<=", "date")): "until, till, up until, on or before, in or before, by the end of",
    ("compare", Comparison(">", "age")): "older than",
    ("compare", Comparison("<", "age")): "younger than",
    ("compare", Comparison(">", "price")): "more expensive than",
    ("compare", Comparison("<", "price")): "cheaper than",
    ("compare", Comparison(">", "weight")): "heavier than",
    ("compare", Comparison("<", "weight")): "lighter than",
    ("compare", Comparison(">", "height")): "taller than",
    (
        "bound",
        Comparison(">="),
    ): "+, or more, or higher, or above, or over, or greater, or longer, and above, and over, and up",
    ("bound", Comparison("<=")): "or less, or fewer, or lower, or below, or under, or shorter, and below, and under",
    ("bound", Comparison(">=", "date")): "or later, or after, and later, onward, onwards",
    ("bound", Comparison("<=", "date")): "or earlier, or before, and earlier",
    ("bound", Comparison(">=", "age")): "or older, and older",
    ("bound", Comparison("<=", "age")): "or younger, and younger",
    ("sign", ">"): "positive",
    ("sign", "<"): "negative",
    ("between", None): "between, ranging from, in the range",
    ("inclusive", None): "inclusive",
    (
        "missing",
        True,
    ): "missing, null, nulls, nan, nans, na, blank, blanks, empty, unknown, not recorded, unrecorded, not set, none",
    ("missing", False): "filled in, filled, known, on file",
    (
        "by",
        None,
    ): "by, per, each, every, for each, in each, by each, for every, across, grouped by, group by, broken down by, split by",
    ("breakdown", None): "breakdown, break down, distribution, split",
    ("versus", None): "vs, versus, compare, compared to, compared with",
    (
        "sort",
        None,
    ): "sort, sorted, sort by, sorted by, ordered by, rank, ranked, ranked by, ranking, in order of, "
    "based on, in terms of, according to",
    ("order", "max"): "descending, desc, descending order, decreasing, highest first, largest first, biggest first, "
    "highest to lowest, high to low, largest to smallest, most to least",
    ("order", "min"): "ascending, asc, ascending order, increasing, lowest first, smallest first, lowest to highest, "
    "low to high, smallest to largest, least to most, alphabetically",
    **{("unit", part): f"{part}, {part}s" for part in ("year", "quarter", "month", "day", "hour")},
    ("unit", "weekday"): "weekday, day of the week, day of week, days of the week",
    ("unit", "month of the year"): "month of the year, calendar month",
    ("periodic", "year"): "yearly, annually, year by year",
    ("periodic", "quarter"): "quarterly",
    ("periodic", "month"): "monthly, month by month",
    ("periodic", "day"): "daily",
    (
        "open",
        "A query cannot tell why something is so",
    ): "why, cause, causes, caused, reason for, explain, drives, because",
    (
        "open",
        "That needs no query",
    ): "describe, summarize, summarise, summary, overview, insights, interesting, suggest, "
    "recommend, should, how do, how can, how to, how would, write, code, plot, chart, graph, draw, visualize, visualise, "
    "histogram, columns, dtypes, delete, drop, remove, rename, update, merge, convert, clean, translate",
    ("beyond", "A query cannot forecast"): "will, forecast, predict, prediction, projected, going to, next, would be",
    (
        "beyond",
        "A query cannot measure how columns relate",
    ): "correlation, correlated, correlate, correlates, relationship, "
    "related, relate, affect, affects, impact, effect, influence, depend, depends, associated, significant, likely, regression",
    (
        "beyond",
        "A query does no arithmetic between columns or figures",
    ): "ratio, difference, gap, minus, divided, multiplied, "
    "*, /, ×, twice, double, half, growth, grow, grew, change, changed, increase, increased, decrease, decreased, trend, "
    "cumulative, running, rolling, moving, weighted, range, spread, same, than, squared",
    ("comparative", Extreme("max", "amount")): "more",
    ("comparative", Extreme("min", "amount")): "less, fewer",
    ("comparative", Extreme("max")): "higher, larger, bigger, greater",
    ("comparative", Extreme("min")): "lower, smaller",
    (
        "beyond",
        "A query has no such statistic",
    ): "percentile, quartile, quantile, decile, variance, skew, outlier, outliers, "
    "duplicate, duplicates, duplicated, consecutive, streak, once, repeat, multiple, geometric, absolute",
    (
        "beyond",
        "Dates must be named, as in March 2024",
    ): "today, yesterday, ago, recent, recently, past, previous, current, ytd, "
    "year to date, week, weeks, weekly, decade, summer, winter, spring, autumn, "
    + ", ".join(f"{which} {unit}" for which in ("this", "last") for unit in ("year", "quarter", "month", "week")),
}
PHRASES = {phrase: entry for entry, phrases in _MEANINGS.items() for phrase in phrases.split(", ")} | {
    ",": ("comma", None)
}
