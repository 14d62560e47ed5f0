"""Assembling token bytes into text that is safe to show: whole characters, no thoughts, no part of a stop string."""

import codecs
import re
from collections.abc import Sequence

from jupyter_llm.prompts.thoughts import FINAL_HEADER, HARMONY, HEADER_END, MESSAGE_START, TAGS, ThoughtMarks


class TextAssembler:
    """Whatever may turn out to be a stop string or a mark around thoughts is held back until that is known."""

    def __init__(
        self,
        stops: Sequence[str],
        prompt: str = "",
        drop_space: bool = False,
        may_think: bool = True,
        marks: ThoughtMarks = TAGS,
        is_structured: bool = False,
    ) -> None:
        """No thought marks are looked for in an answer that `is_structured`, since its grammar may spell any."""
        self.pieces: list[str] = []
        self.thoughts: list[str] = []
        self.stopped = False
        self.marks = marks
        """The marks of the thoughts that were opened last."""
        self._family = marks
        self._is_structured = is_structured
        self._stops = [*stops]
        if marks is HARMONY and not is_structured:  # The answer is one message.
            self._stops += [marks.closing, MESSAGE_START, marks.opening]
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""
        self._drop_space = drop_space
        self._read = self._read_opening
        if not may_think or (marks is HARMONY and prompt.endswith(FINAL_HEADER)):
            self._read = self._read_answer
        elif opened := [each for each in (marks, TAGS) if each.is_open_after(prompt)]:
            self.marks, self._read = opened[0], self._read_thoughts

    @property
    def is_thinking(self) -> bool:
        return self._read == self._read_thoughts

    @property
    def has_thought(self) -> bool:
        """Whether the thoughts have ended, or there are none."""
        return self._read in (self._read_gap, self._read_answer)

    def add(self, piece: bytes) -> None:
        text = self._decoder.decode(piece)
        if self._drop_space and text:
            text, self._drop_space = text.removeprefix(" "), False
        self._held += text
        self._read()

    def finish(self) -> None:
        """Release what was held back, but drop an incomplete character or header at the very end."""
        if self._read in (self._read_opening, self._read_gap):
            self._read_answer()
        if self._read not in (self._read_label, self._read_header):
            self._release(self.thoughts if self.is_thinking else self.pieces, len(self._held))

    def _read_opening(self) -> None:
        start, known = self._held.lstrip(), (self._family, TAGS)
        if opened := [each for each in known if start.startswith(each.opening)]:
            self._held = start
            self._open(opened[0])
        elif not any(each.opening.startswith(start) for each in known):
            self._read = self._read_answer
            self._read()
        elif not start and any(stop in self._held for stop in self._stops):
            self._read_answer()

    def _open(self, marks: ThoughtMarks) -> None:
        self.marks = marks
        if marks is HARMONY:
            self._read = self._read_header
        else:
            self._held, self._read = self._held.removeprefix(marks.opening), self._read_label
        self._read()

    def _read_label(self) -> None:
        label = self.marks.label
        if self._held.startswith(label) or not label.startswith(self._held):
            self._held, self._read = self._held.removeprefix(label.rstrip()), self._read_thoughts
            self._read()

    def _read_header(self) -> None:
        """Only harmony's final channel is meant for the user."""
        header, has_ended, body = self._held.partition(HEADER_END)
        if has_ended:
            is_final = re.search(r"<\|channel\|>\s*final", header)
            if self.thoughts and not is_final:
                self.thoughts.append("\n")
            self._held, self._read = body, self._read_answer if is_final else self._read_thoughts
            self._read()

    def _read_thoughts(self) -> None:
        if self._release_until([self.marks.closing], self.thoughts):
            self._held = self._held.removeprefix(self.marks.closing)
            if self.marks is HARMONY:
                self._read = self._read_header
            else:
                self._read = self._read_answer if self.pieces else self._read_gap
            self._read()

    def _read_gap(self) -> None:
        """The blank lines between the thoughts and the answer belong to neither. More thoughts may follow them."""
        self._held = self._held.lstrip()
        if self._held and self._is_structured:
            self._read = self._read_answer
            self._read()
        elif self._held:
            self._read_opening()

    def _read_answer(self) -> None:
        family = self._family
        resumes = family.resumes and not self._is_structured
        if self._release_until([*self._stops, family.opening] if resumes else self._stops, self.pieces):
            if resumes and self._held.startswith(family.opening):
                self._open(family)
            else:
                self._held, self.stopped = "", True

    def _release_until(self, ends: Sequence[str], target: list[str]) -> bool:
        """Release the text that cannot be part of any of `ends`, and say whether one was found."""
        held = self._held
        if found := [position for end in ends if (position := held.find(end)) >= 0]:
            self._release(target, min(found))
            return True
        doubtful = (start for start in range(len(held)) if any(end.startswith(held[start:]) for end in ends))
        self._release(target, next(doubtful, len(held)))
        return False

    def _release(self, target: list[str], length: int) -> None:
        if length:
            target.append(self._held[:length])
            self._held = self._held[length:]
