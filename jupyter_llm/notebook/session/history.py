"""What a cell is told when its place among the others changes its conversation, or leaves a gap in it."""

import re
from contextlib import suppress

from jupyter_llm.api.conversation import Conversation
from jupyter_llm.commands.flags import Word, split_line
from jupyter_llm.commands.specs import COMMANDS, MAIN
from jupyter_llm.common.reporting import counted
from jupyter_llm.errors import SettingError
from jupyter_llm.notebook.session.state import NotebookState

_MAGIC = re.compile(r"^\s*(?:\w+\s*=\s*)?%%?(llm|llm_reset|llm_restore)\b(.*)", re.MULTILINE)


def history_notices(state: NotebookState, name: str, conversation: Conversation) -> list[str]:
    """For the running cell, before it adds its turn."""
    sender, notices = state.sender, []
    senders = {turn.sender.id for turn in conversation.turns}
    if count := conversation.count_dropped_by(sender):
        turns = "turn was" if count == 1 else f"{count} turns were"
        cause = "This cell ran again" if sender.id in senders else "This cell stands before others of its conversation"
        notices.append(f"{cause}, so the later {turns} dropped from {name}. Run those cells again.")
    elif sender.id not in senders and senders.intersection(sender.later):
        notices.append("This cell stands before others of its conversation. They see its turn from their next run.")
    was_restored = len(conversation.messages) > sum(len(turn.messages) for turn in conversation.turns)
    if not was_restored and (count := _count_lost_turns(state, name)):
        lost = f"{counted(count, 'turn')} above, from an earlier kernel"
        notices.append(f"The conversation {name} lacks {lost}. Run the cells above, and then this one again.")
    return notices


def _count_lost_turns(state: NotebookState, name: str) -> int:
    """Those that the cells above show, but that this kernel never ran."""
    order, count = state.cell_order, 0
    for cell_id in order[: order.index(state.sender.id)] if state.sender.id in order else ():
        source = state.run_sources.get(cell_id, state.shown_magics.get(cell_id, ""))
        for magic, line in _MAGIC.findall(source):
            if magic != "llm":
                count = 0
            elif cell_id not in state.run_sources and _conversation_of(line) == name:
                count += 1
    return count


def _conversation_of(line: str) -> str | None:
    with suppress(SettingError):
        parsed = split_line(line, COMMANDS["llm"].options, takes_rest=True)
        named = (word.text for option, word in parsed.flags if option.name == "chat" and isinstance(word, Word))
        return next(named, MAIN if parsed.switched_on("continue") else None)
    return None
