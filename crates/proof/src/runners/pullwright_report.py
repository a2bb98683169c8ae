"""Reports each test of pytest and unittest, in the form that `results/lines.rs` reads. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

REPORTS = "/var/tmp/.pullwright-runners/reports"


def is_inside_a_runner() -> bool:
    """Whether a test started this process, which is then part of that test."""
    try:
        runners = {name.split(".")[0] for name in os.listdir(REPORTS)}
        process = str(os.getppid())
        while int(process) > 1 and process not in runners:
            with open(f"/proc/{process}/status", "rb") as status:
                process = status.read().split(b"\nPPid:")[1].split()[0].decode()
        return process in runners
    except OSError:
        return True


class Session:
    """One run of tests. It keeps what it needs from the start, since a test may replace anything."""

    is_open = False

    def __init__(self) -> None:
        import json

        Session.is_open = True
        self.encode = json.JSONEncoder(ensure_ascii=False).encode
        self.file = open(f"{REPORTS}/{os.getpid()}.lines", "ab", buffering=0)
        self.outcomes: dict[tuple[str, ...], tuple[str, str]] = {}
        self.write({"type": "begin"})

    @staticmethod
    def may_begin() -> bool:
        return not Session.is_open and not is_inside_a_runner()

    def write(self, line: dict[str, Any]) -> None:
        self.file.write(self.encode(line).encode("utf-8", "replace") + b"\n")

    def report(self, test: tuple[str, ...], outcome: str, message: str = "") -> None:
        """Writes a result. A test is its file, and then its path in that."""
        self.write({"type": "test", "file": test[0], "path": test[1:], "outcome": outcome, "message": message[:2000]})

    def note(self, test: tuple[str, ...], outcome: str, message: str = "") -> None:
        """Keeps the outcome of one part of a test, such as its teardown. Its first failure decides."""
        if self.outcomes.get(test, ("", ""))[0] != "failed":
            self.outcomes[test] = (outcome, message)

    def finish(self, test: tuple[str, ...]) -> None:
        self.report(test, *self.outcomes.pop(test, ("skipped", "")))

    def close(self, is_whole: bool) -> None:
        if is_whole:
            self.write({"type": "end"})
        self.file.close()
        Session.is_open = False


class PytestListener:
    """A pytest plugin for one session."""

    def __init__(self, root: str) -> None:
        self.session = Session()
        self.root = root
        self.is_interrupted = False

    def name(self, node_id: str) -> tuple[str, ...]:
        address, bracket, parameters = node_id.partition("[")
        file, *path = address.split("::")
        if not path:
            return (f"{self.root}/{node_id}",)
        path[-1] += bracket + parameters
        return (f"{self.root}/{file}", *path)

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.session.report(self.name(report.nodeid)[:1], "failed", str(report.longrepr)[-2000:])

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.session.report(self.name(nodeid), "unfinished")

    def pytest_runtest_logreport(self, report: Any) -> None:
        test = self.name(report.nodeid)
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self.session.note(test, "failed", crash.message if crash else str(report.longrepr))
        elif report.passed and report.when == "call":
            self.session.note(test, "passed")

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.session.finish(self.name(nodeid))

    def pytest_keyboard_interrupt(self) -> None:
        self.is_interrupted = True

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        internal_error = 3
        self.session.close(not self.is_interrupted and exitstatus != internal_error)


def pytest_sessionstart(session: Any) -> None:
    config = session.config
    if Session.may_begin():
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        config.pluginmanager.register(PytestListener(str(config.rootdir)))


def file_of(module: str) -> str:
    """The file of a module, which need not have loaded."""
    from importlib.util import find_spec

    try:
        return str(sys.modules[module].__file__ if module in sys.modules else find_spec(module).origin)  # type: ignore[union-attr]
    except (AttributeError, ImportError, ValueError):
        return module


def unittest_name(test: Any) -> tuple[str, ...]:
    """A module that cannot load, or a class that cannot be set up, is named by its file alone."""
    test = getattr(test, "test_case", test)
    kind = type(test)
    if kind.__name__ == "_FailedTest":
        return (os.path.abspath(file_of(test._testMethodName)),)
    if kind.__name__ == "_ErrorHolder":
        step, _, owner = test.id().rstrip(")").partition(" (")
        return (os.path.abspath(file_of(owner.rpartition(".")[0] if step.endswith("Class") else owner)),)
    if kind.__module__ == "doctest":
        return ("", test.id())
    return (os.path.abspath(file_of(kind.__module__)), kind.__name__, test.id().rpartition(kind.__name__ + ".")[2])


def listen_to_result(result: Any) -> None:
    """Reports all that one unittest.TestResult is told."""
    session = Session()
    names: dict[int, tuple[str, ...]] = {}

    def hear(method: str, listener: Any) -> None:
        original = getattr(result, method)

        def both(*arguments: Any) -> Any:
            listener(*arguments)
            return original(*arguments)

        setattr(result, method, both)

    def start(test: Any) -> None:
        result.failfast = False
        names[id(test)] = unittest_name(test)
        session.report(names[id(test)], "unfinished")

    def stop(test: Any) -> None:
        session.finish(names.pop(id(test), None) or unittest_name(test))

    def fail(test: Any, error: Any) -> None:
        if not error:
            return
        message = f"{error[0].__name__}: {error[1]}"
        if id(test) in names:
            session.note(names[id(test)], "failed", message)
        else:
            session.report(unittest_name(test), "failed", message)

    hear("startTest", start)
    hear("stopTest", stop)
    hear("addSuccess", lambda test: session.note(names.get(id(test), ()), "passed"))
    hear("addUnexpectedSuccess", lambda test: session.note(names.get(id(test), ()), "failed", "It was expected to fail."))
    hear("addError", fail)
    hear("addFailure", fail)
    hear("addSubTest", lambda test, _, error: fail(test, error))
    hear("stopTestRun", lambda: session.close(not result.shouldStop and sys.exc_info()[0] is None))


def listen_to_unittest() -> None:
    from unittest import TestResult

    original = TestResult.startTestRun

    def start_test_run(result: TestResult) -> None:
        if Session.may_begin():
            listen_to_result(result)
        original(result)

    TestResult.startTestRun = start_test_run  # type: ignore[method-assign, assignment]
