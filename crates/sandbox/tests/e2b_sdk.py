"""Drives the stand-in with E2B's own SDK. Arguments: its URL and its key."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from e2b import AuthenticationException, CommandExitException, Sandbox, TimeoutException


@contextmanager
def raises(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kind:
        return
    raise AssertionError(f"{kind.__name__} was not raised")


def exit_code(sandbox: Sandbox, command: str) -> int:
    try:
        return sandbox.commands.run(command).exit_code
    except CommandExitException as error:
        return error.exit_code


def main(url: str, key: str) -> None:
    with raises(AuthenticationException):
        Sandbox.create(api_url=url, sandbox_url=url, api_key=key[:-1] + "f")
    sandbox = Sandbox.create(api_url=url, sandbox_url=url, api_key=key, envs={"WORD": "héllo"})
    assert sandbox.is_running()

    result = sandbox.commands.run("echo $WORD; echo warning >&2")
    assert (result.exit_code, result.stdout, result.stderr) == (0, "héllo\n", "warning\n"), result
    assert exit_code(sandbox, "exit 3") == 3
    assert exit_code(sandbox, "mkdir /workspace") == 1
    sandbox.commands.run("mkdir /workspace", user="root")
    # The end waits for a child that holds the pipes.
    assert sandbox.commands.run("(sleep 0.2; echo late) &").stdout == "late\n"

    sandbox.files.write("/tmp/new/file", "content\r\n")
    assert sandbox.files.read("/tmp/new/file") == "content\r\n"
    assert sandbox.commands.run("cat /tmp/new/file").stdout == "content\r\n"

    cat = sandbox.commands.run("cat", background=True, stdin=True)
    sandbox.commands.send_stdin(cat.pid, "input")
    sandbox.commands.close_stdin(cat.pid)
    assert cat.wait().stdout == "input"

    sleeper = sandbox.commands.run("exec sleep 600", background=True)
    assert sleeper.kill()
    with raises(CommandExitException):
        sleeper.wait()
    with raises(TimeoutException):
        sandbox.commands.run("exec sleep 600", timeout=0.5)

    sandbox.set_timeout(600)
    assert sandbox.kill()
    assert not sandbox.is_running()
    assert not sandbox.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
