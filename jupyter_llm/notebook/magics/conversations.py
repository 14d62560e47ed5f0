"""The magics that show, forget, save and restore a conversation."""

from jupyter_llm.api import registry
from jupyter_llm.api.conversation import Conversation
from jupyter_llm.commands.specs import MAIN
from jupyter_llm.errors import PromptError, SettingError, did_you_mean
from jupyter_llm.notebook.magics.invocation import Invocation
from jupyter_llm.settings.declared import LASTING_SETTINGS


def llm_history(call: Invocation) -> None:
    from jupyter_llm.notebook.render.answer import transcript

    name, conversation = _conversation(call, call.line.argument(call.fields))
    if not conversation.messages:
        others = [other for other, held in call.state.conversations.items() if held.messages]
        call.out.say(
            f"{name} has no turns. " + (f"These have: {', '.join(others)}." if others else "%%llm -c adds one.")
        )
        return
    system = conversation.settings_over({}, {}).get("system")
    opening = [] if system is None else [{"role": "system", "content": system}]
    call.out.output.show(transcript([*opening, *conversation.messages]))


def llm_reset(call: Invocation) -> None:
    name, conversation = _conversation(call, call.line.argument(call.fields))
    call.state.conversations.pop(name, None)
    call.out.say(f"Forgot {len(conversation.messages)} messages of {name}.")


def llm_save(call: Invocation) -> None:
    file, (name, conversation) = call.file(), _conversation(call)
    if not conversation.messages:
        raise PromptError(f"{name} has no turns to save. %%llm -c adds one, and --chat names another conversation.")
    model = registry.get(call.line.values(call.fields).get("model"), "chat").model
    # Other defaults are the notebook's, but these are part of what was said.
    lasting = {name: value for name, value in call.state.defaults.chosen().items() if name in LASTING_SETTINGS}
    chat = model.chat(**conversation.settings_over(lasting, {}))
    chat.messages += conversation.messages
    chat.save(file)
    call.out.say(f"Saved {len(conversation.messages)} messages of {name} to {file}.")


def llm_restore(call: Invocation) -> None:
    file, flags = call.file(), call.line.values(call.fields)
    chat, name = registry.get(flags.get("model"), "chat").model.restore(file), flags.get("chat") or MAIN
    settings, messages = chat.settings, chat.messages
    own = ", ".join(f"{setting}={value!r}" for setting, value in settings.items() if setting not in LASTING_SETTINGS)
    if messages and messages[0]["role"] == "system":
        settings["system"] = messages.pop(0)["content"]
    call.state.conversation(name)  # A turn that is still running belongs to the old one.
    call.state.conversations[name] = Conversation(messages, settings)
    restored = f"Restored {len(messages)} messages as {name}."
    call.out.say(f"{restored} It keeps its own {own}." if own else restored)


def _conversation(call: Invocation, name: str = "") -> tuple[str, Conversation]:
    """The named conversation. An unknown one is empty, so that a notebook can open with `%llm_reset`."""
    flagged, known = call.line.values(call.fields).get("chat"), call.state.conversations
    if name and flagged:
        raise SettingError(f"Two conversations are named, {name} and {flagged}. Keep one.")
    name = name or flagged or MAIN
    conversation = call.state.conversation(name)
    if name not in known and (hint := did_you_mean(name, known)):
        call.out.notice(f"There is no conversation named {name}. {hint}")
    return name, conversation
