"""A student that has been taught, with its embedding model."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from jupyter_llm.api.model import Model
from jupyter_llm.api.probes import is_same
from jupyter_llm.classifiers import saved_classifiers
from jupyter_llm.classifiers.report import Report
from jupyter_llm.classifiers.saved_classifiers import Learnt
from jupyter_llm.classifiers.vectors import DEFAULT_EMBEDDER, Vectorizer, find_embedder
from jupyter_llm.common.paths import PathLike, user_path
from jupyter_llm.common.reporting import reporter
from jupyter_llm.common.texts import as_texts
from jupyter_llm.engines.encoder import Vectors
from jupyter_llm.errors import LLMError, ModelError
from jupyter_llm.labelling.hashes import digest
from jupyter_llm.labelling.labels import Chances, Label
from jupyter_llm.store.catalogue import catalogue


class Classifier:
    """Made by `df.llm.teach`. It labels texts with an embedding model alone.

    A text that its teacher labelled, or that was an example, keeps that label.
    """

    def __init__(self, learnt: Learnt, model: Model) -> None:
        self._learnt, self._model = learnt, model

    @property
    def labels(self) -> list[Label]:
        """In the order of `predict_proba`'s columns."""
        return list(self._learnt.labels.values)

    @property
    def report(self) -> Report:
        """What teaching cost, and how often the student agrees with its teacher on rows that it never saw."""
        return self._learnt.report

    def predict(self, texts: Any) -> list[Any]:
        """Label some texts.

        Args:
            texts: A list or Series of texts.

        Returns:
            A label for each text, or a list of labels if it was taught with `multi=True`.

        Example:
            >>> classifier.predict(["Somebody took my card."])
            ['lost card']
        """
        return list(map(self._learnt.labels.chosen, self.predict_proba(texts)))

    def predict_proba(self, texts: Any) -> NDArray[np.float64]:
        """Give each label's probability.

        Args:
            texts: A list or Series of texts.

        Returns:
            A row for each text, and a column for each of `labels`.

        Example:
            >>> classifier.predict_proba(["Somebody took my card."]).shape
            (1, 2)
        """
        texts = as_texts([texts] if isinstance(texts, str) else texts)
        rows = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        vectors, notes = Vectorizer(self._learnt.embed_options).rows(embedder_of(self), list(rows))
        if cut := list(filter(None, notes)):
            reporter().notice(f"{len(cut):,} of the texts were too long. {cut[0]}")
        return predict(self._learnt, list(rows), vectors).chances[[rows[text] for text in texts]]

    def save(self, path: PathLike) -> None:
        """Write one file, for `Classifier.open`. It holds the text of no row and of no example.

        Args:
            path: Where to write. An earlier classifier there is replaced; any other file is an error.

        Example:
            >>> classifier.save("tickets.clf")
        """
        saved_classifiers.write(user_path(path), self._learnt)

    @classmethod
    def open(cls, path: PathLike, model: Model | str | None = None) -> Self:
        """Open what `save` wrote.

        Args:
            path: The saved classifier.
            model: The embedding model that it was taught with, on either engine, or that model's name. By default it
                is the last embedding model; if none is loaded, one is loaded, with a notice.

        Returns:
            The classifier.

        Example:
            >>> classifier.save("tickets.clf")
            >>> jupyter_llm.Classifier.open("tickets.clf", model=embedder).labels
            ['lost card', 'refund']
        """
        learnt = saved_classifiers.read(user_path(path))
        return cls(learnt, _matching(learnt, model))

    def __repr__(self) -> str:
        return f"<Classifier of {len(self.labels):,} labels, on {self.report.embedder}; see its report>"

    def __reduce__(self) -> Any:
        raise LLMError("A classifier holds a model, so it cannot be copied or pickled. Use save and Classifier.open.")


class Prediction(NamedTuple):
    chances: Chances
    is_teachers: list[bool]


def predict(learnt: Learnt, texts: list[str], vectors: Vectors) -> Prediction:
    chances, is_teachers = learnt.student.predict_proba(vectors), [False] * len(texts)
    for row, text in enumerate(texts):
        if (answer := learnt.answers.get(digest(text))) is not None:
            chances[row], is_teachers[row] = answer, True
    return Prediction(chances, is_teachers)


def learnt_by(classifier: Classifier) -> Learnt:
    return classifier._learnt


def embedder_of(classifier: Classifier, given: Model | str | None = None) -> Model:
    """A classifier outlives its model's unloading."""
    if given is not None:
        return _matching(classifier._learnt, given)
    if classifier._model.closed:
        classifier._model = _matching(classifier._learnt, None)
    return classifier._model


def _matching(learnt: Learnt, given: Model | str | None) -> Model:
    needed = learnt.report.embedder
    # A file may name anything, so only an alias of ours is fetched on its word.
    model = find_embedder(given, needed if needed in catalogue() else DEFAULT_EMBEDDER)
    if not is_same(model, learnt.probes):
        raise ModelError(
            f"This classifier was taught with {needed}, and {model.info.source} gives other vectors. "
            f"Load {needed}, or teach it again."
        )
    return model
