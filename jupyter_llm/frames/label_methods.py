"""The methods of `df.llm` that give rows labels, teach a student to, and check the labels."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from jupyter_llm.classifiers.classifier import Classifier, embedder_of, learnt_by
from jupyter_llm.classifiers.saved_classifiers import Learnt
from jupyter_llm.common.paths import PathLike
from jupyter_llm.errors import SettingError
from jupyter_llm.frames import evaluating
from jupyter_llm.frames.applying import apply, check_columns
from jupyter_llm.frames.arguments import Given, OnFrame, column_name
from jupyter_llm.frames.examples import read_labelled
from jupyter_llm.frames.ops.classify import Classify
from jupyter_llm.frames.ops.filter import Filter
from jupyter_llm.frames.ops.predict import Predict, PredictFilter
from jupyter_llm.frames.tables import table_of
from jupyter_llm.frames.teaching import Lesson, Teachable, teach
from jupyter_llm.frames.verbs.review import review
from jupyter_llm.labelling.labels import read_labels
from jupyter_llm.settings.declared import EMBED_OPTIONS, TABLE_OPTIONS, TABLE_SETTINGS
from jupyter_llm.settings.signatures import takes
from jupyter_llm.statistics.evaluation import Evaluation

if TYPE_CHECKING:
    from jupyter_llm.labelling.reviews.review import Review

_OF_TEACHING = {name: TABLE_OPTIONS[name] for name in ("instructions", "progress")}


class LabelMethods(OnFrame):
    @takes(TABLE_OPTIONS, TABLE_SETTINGS, EMBED_OPTIONS)
    def classify(
        self,
        column: Any,
        labels: Any,
        examples: Any = None,
        calibrate: bool = True,
        *,
        probabilities: bool = False,
        into: str = "label",
        model: Given = None,
        multi: bool = False,
        other: Any = None,
        budget: int | None = None,
        agreement: float | None = None,
        embedder: Given = None,
        **settings: Any,
    ) -> Any:
        """Give each row one of the labels, with its confidence.

        Args:
            column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
            labels: A list, a Series, an Enum, a Literal, a dict of each label to its description, or a `Classifier`.
            examples: A frame with the columns `text` and `label`, or a review.
            calibrate: Whether to correct for the model's label prior.
            probabilities: Whether to add a column for each label.
            into: The result column's name.
            model: A chat or embedding model, or a loaded one's name; by default, the last chat model.
            multi: Whether a row gets a list of labels, which may be empty.
            other: The label for a row that fits none of the others.
            budget: The most rows that the chat model reads. A student labels the rest, as with `teach`.
            agreement: In the place of a budget, how often the student must agree with the chat model, such as 0.95.
            embedder: The embedding model for a student, or for more labels or examples than a prompt holds.
            **settings: Those of answers, or for an embedding model the last four.

        Example:
            >>> df.llm.classify("text", ["lost card", "refund"], model=model).label.tolist()
            ['lost card', 'refund']
        """
        named = multi, other, budget, agreement, embedder
        return self._classify(
            "classify", column, labels, into, examples, calibrate, probabilities, model, *named, **settings
        )

    def sentiment(
        self, column: Any, *, labels: Any = ("positive", "negative"), into: str = "sentiment", **others: Any
    ) -> Any:
        """Classify each row by its tone.

        Args:
            column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
            labels: The tones.
            into: The result column's name.
            **others: Any other argument of `classify`.

        Example:
            >>> pd.DataFrame({"text": ["I loved it!"]}).llm.sentiment("text", model=model).sentiment[0]
            'positive'
        """
        return self._classify("sentiment", column, labels, into, **others)

    @takes(TABLE_OPTIONS, TABLE_SETTINGS)
    def filter(
        self,
        claim: str,
        *,
        calibrate: bool = True,
        into: str = "match",
        model: Given = None,
        budget: int | None = None,
        agreement: float | None = None,
        embedder: Given = None,
        **settings: Any,
    ) -> Any:
        """Keep the rows of which a claim holds, and those that could not be judged.

        Args:
            claim: A statement with `{column}` fields.
            calibrate: Whether to correct for the model's prior.
            into: The result column's name.
            model: A model, or a loaded one's name; by default, the last chat model.
            budget: The most rows that the chat model reads. A student labels the rest, as with `teach`.
            agreement: In the place of a budget, how often the student must agree with the chat model, such as 0.95.
            embedder: The embedding model for a student.
            **settings: The same for all rows.

        Example:
            >>> list(df.llm.filter("{text} mentions a refund", model=model))
            ['text', 'match', 'match_error']
        """
        template, into = self._template(claim), column_name(into)
        operation, lesson = Filter(template, calibrate, into, settings), _lesson(budget, agreement, embedder, settings)
        return self._label(
            "filter", operation, model, lesson, lambda learnt, own: PredictFilter(template, learnt, into, own)
        )

    @takes(_OF_TEACHING, TABLE_SETTINGS)
    def teach(
        self,
        column: Any,
        labels: Any,
        examples: Any = None,
        budget: int | None = None,
        agreement: float | None = None,
        model: Given = None,
        embedder: Given = None,
        seed: int = 0,
        *,
        multi: bool = False,
        other: Any = None,
        calibrate: bool = True,
        **settings: Any,
    ) -> Classifier:
        """Let a chat model label some rows, and an embedding model learn from them to label all.

        Args:
            column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
            labels: A list, a Series, an Enum, a Literal, or a dict of each label to its description.
            examples: A frame with the columns `text` and `label`, or a review. They outrank the teacher.
            budget: The most rows that the chat model reads, the audit included: 400, unless `agreement` is given.
            agreement: A share, such as 0.95. The teacher gets rows until the audit shows at least that.
            model: The teacher, or a loaded model's name; by default, the last chat model.
            embedder: The student's model; by default, the last embedding model, or else minilm is loaded.
            seed: Decides which rows are drawn.
            multi: Whether a row gets a list of labels.
            other: The label for a row that fits none of the others.
            calibrate: Whether to correct for the teacher's label prior.
            **settings: The teacher's.

        Returns:
            The classifier, with its `report`.

        Example:
            >>> df.llm.teach("text", ["lost card", "refund"], model=model, embedder=embedder).report.teacher_rows
            2
        """
        if wrong := sorted(settings.keys() & TABLE_OPTIONS.keys() - _OF_TEACHING.keys()):
            raise SettingError(f"teach adds no column, so {wrong[0]} does not apply. Give it to classify.")
        reader, known = self._reader(column), read_labels(labels, multi, other)
        shown = read_labelled(examples, reader, known)
        operation = Classify(reader, known, shown, calibrate, False, "label", embedder, settings)
        return teach(self._frame, operation, model, Lesson(budget, agreement, embedder, seed))[0]

    def evaluate(self, column: Any, truth: Any) -> Evaluation:
        """Measure how right a column of labels is.

        Args:
            column: The labels' column. If there is a `<column>_confidence`, its calibration is measured too.
            truth: A column's name, a Series, a review, or a frame with the columns `text` and `label`.
                Rows with no truth are left out, and counted.

        Returns:
            The `accuracy` with its `interval`, `macro_f1`, `micro_f1`, `calibration_error`, and the frames
            `per_label`, `confusion` and `mistakes`.

        Example:
            >>> pd.DataFrame({"label": ["a", "b"], "checked": ["a", "a"]}).llm.evaluate("label", "checked").accuracy
            0.5
        """
        return evaluating.evaluate(self._frame, column, truth)

    def review(
        self,
        column: Any,
        label: Any = "label",
        n: int = 50,
        *,
        pick: str = "random",
        labels: Any = None,
        file: PathLike | None = None,
        seed: int = 0,
    ) -> "Review":
        """Label rows yourself, one at a time, in a widget.

        Args:
            column: A column of texts, a list of columns, or a template such as "{subject}: {body}".
            label: The column of the model's labels.
            n: How many rows.
            pick: "random" rows, to measure; or the "unsure" ones, to improve. The widget can switch.
            labels: The buttons; by default, the labels that the column was made with.
            file: Where your verdicts are kept. By default it is in our home folder, for these texts and labels.
            seed: Decides which rows are drawn.

        Returns:
            The review. `labelled` is a frame of `text` and `label`, and `evaluate` and `examples=` take it as it is.

        Example:
            >>> df.assign(label=["lost card", "refund"]).llm.review("text", "label", n=2, file="review.json")
            <Review: 0 of 2 random rows are labelled>
        """
        return review(self._frame, column, label, n, pick=pick, labels=labels, file=file, seed=seed)

    def _classify(
        self,
        method: str,
        /,
        column: Any,
        labels: Any,
        into: str,
        examples: Any = None,
        calibrate: bool = True,
        probabilities: bool = False,
        model: Given = None,
        multi: bool = False,
        other: Any = None,
        budget: int | None = None,
        agreement: float | None = None,
        embedder: Given = None,
        **settings: Any,
    ) -> Any:
        reader, into, lesson = self._reader(column), column_name(into), _lesson(budget, agreement, embedder, settings)
        if isinstance(labels, Classifier):
            if examples is not None or other is not None or multi or not calibrate or lesson.is_asked_for:
                raise SettingError("A classifier has been taught already. Give that argument to teach.")
            taught = Predict(reader, learnt_by(labels), probabilities, into, settings)
            return apply(self._frame, method, taught, embedder_of(labels, model or embedder))
        known = read_labels(labels, multi, other)
        shown = read_labelled(examples, reader, known)
        operation = Classify(reader, known, shown, calibrate, probabilities, into, embedder, settings)
        return self._label(
            method, operation, model, lesson, lambda learnt, own: Predict(reader, learnt, probabilities, into, own)
        )

    def _label(
        self,
        method: str,
        operation: Teachable,
        model: Given,
        lesson: Lesson,
        predicting: Callable[[Learnt, dict[str, Any]], Predict],
    ) -> Any:
        """Every row by the model itself, or by a student that it teaches first."""
        if not lesson.is_asked_for or operation.options.show_prompt:
            return apply(self._frame, method, operation, model)
        into = operation.outputs[0][0]
        operation.outputs = list(
            (dict(operation.outputs) | {f"{into}_confidence": "float", f"{into}_by": "string"}).items()
        )
        check_columns(self._frame, operation)  # Before the minutes of teaching.
        classifier, embedded = teach(self._frame, operation, model, lesson)
        options = vars(operation.options) | {"instructions": None, "cache": operation.settings.get("cache")}
        taught = predicting(learnt_by(classifier), {name: each for name, each in options.items() if each is not None})
        taught.embedded = embedded if table_of(self._frame) else None
        return apply(self._frame, method, taught, embedder_of(classifier))


def _lesson(budget: int | None, agreement: float | None, embedder: Given, settings: dict[str, Any]) -> Lesson:
    is_taught = budget is not None or agreement is not None
    return Lesson(budget, agreement, embedder, (settings.get("seed") or 0) if is_taught else 0)
