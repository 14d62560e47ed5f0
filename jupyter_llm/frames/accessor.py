"""`df.llm`: one line for each verb."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from jupyter_llm.common import interrupts
from jupyter_llm.frames.run import provenance_of
from jupyter_llm.frames.verbs import (
    aggregate,
    agreement,
    ask,
    classify,
    cluster,
    compare,
    dedupe,
    embed,
    estimate,
    evaluate,
    extract,
    filter,
    fix_grammar,
    generate,
    highlight,
    join,
    redact,
    report,
    review,
    search,
    sentiment,
    similarity,
    summarize,
    teach,
    top,
    topics,
    translate,
    verify,
)

Verb = TypeVar("Verb", bound=Callable[..., Any])


def _method(verb: Verb) -> Verb:
    """A verb is a function whose first argument is the frame."""

    @functools.wraps(verb)
    def method(self: "Methods", /, *arguments: Any, **keywords: Any) -> Any:
        try:
            return verb(self._frame, *arguments, **keywords)
        except KeyboardInterrupt as interrupt:
            interrupts.show_briefly(interrupt)
            raise

    return cast(Verb, method)


class Methods:
    """Most methods return a new frame: the input's columns and rows, the results, and an `<into>_error` column."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    @property
    def provenance(self) -> dict[str, dict[str, Any]]:
        """What made each result column: the method, model, prompt, settings, date and counts, ready for JSON."""
        return provenance_of(self._frame)

    aggregate = _method(aggregate.aggregate)
    agreement = _method(agreement.agreement)
    ask = _method(ask.ask)
    classify = _method(classify.classify)
    cluster = _method(cluster.cluster)
    compare = _method(compare.compare)
    dedupe = _method(dedupe.dedupe)
    embed = _method(embed.embed)
    estimate = _method(estimate.estimate)
    evaluate = _method(evaluate.evaluate)
    extract = _method(extract.extract)
    filter = _method(filter.filter)
    fix_grammar = _method(fix_grammar.fix_grammar)
    generate = _method(generate.generate)
    highlight = _method(highlight.highlight)
    join = _method(join.join)
    redact = _method(redact.redact)
    report = _method(report.report)
    review = _method(review.review)
    search = _method(search.search)
    sentiment = _method(sentiment.sentiment)
    similarity = _method(similarity.similarity)
    summarize = _method(summarize.summarize)
    teach = _method(teach.teach)
    top = _method(top.top)
    topics = _method(topics.topics)
    translate = _method(translate.translate)
    verify = _method(verify.verify)
