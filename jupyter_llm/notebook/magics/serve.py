"""`%llm_serve`: one server for the kernel, which running the cell again leaves as it is."""

from contextlib import ExitStack

from jupyter_llm.api import registry
from jupyter_llm.errors import SettingError
from jupyter_llm.notebook.magics.invocation import Invocation
from jupyter_llm.notebook.session.state import Serving
from jupyter_llm.notebook.session.variables import check_variable_name


def llm_serve(call: Invocation) -> None:
    call.refuse_words("It serves every loaded model. For some of them, use jupyter_llm.serve(model).")
    flags, state = call.line.values(call.fields), call.state
    if flags.pop("stop", False):
        if flags:
            raise SettingError("--stop takes no other flag. Leave them out.")
        _stop(call)
        return
    name, port = flags.get("output"), flags.get("port")
    if name is not None:
        check_variable_name(name, "-o", "server")
    old = state.serving
    if old is None or old.server.closed or (port and f":{port}/" not in old.server.url):
        state.serving = _start(port or 0)  # Before the old one ends, in case the port is taken.
        if old is not None:
            old.closing.close()
    assert state.serving is not None
    server = state.serving.server
    if name is not None:
        state.shell.user_ns[name] = server
    where = f"{name}.api_key, and in the file" if name else "the file"
    call.out.say(
        f"Serving {', '.join(registry.loaded()) or 'any model that you load'} at {server.url}\n"
        f"Its key is in {where} {state.serving.key_file}"
    )


def _start(port: int) -> Serving:
    from jupyter_llm.server.keys import key_file
    from jupyter_llm.server.server import serve

    with ExitStack() as closing:
        server = closing.enter_context(serve(port=port))
        return Serving(server, closing.enter_context(key_file(server.api_key)), closing.pop_all())


def _stop(call: Invocation) -> None:
    serving, call.state.serving = call.state.serving, None
    if serving is not None:
        serving.closing.close()
    call.out.say(f"Stopped serving at {serving.server.url}" if serving else "No server is running.")
