"""Python imports this as it starts, which is the one way to hear of unittest's results."""

import os
import sys

import pullwright_report


def run_the_one_that_this_hides() -> None:
    """Runs the system's or the project's own sitecustomize, if there is one."""
    from importlib.machinery import PathFinder

    here = os.path.dirname(__file__)
    spec = PathFinder.find_spec("sitecustomize", [path for path in sys.path if path != here])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if not pullwright_report.is_inside_a_runner():
    pullwright_report.listen_to_unittest()
run_the_one_that_this_hides()
