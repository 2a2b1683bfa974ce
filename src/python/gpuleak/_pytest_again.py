"""Runs a test once more, where neither pytest's reports nor other plugins see it.

pytest has no interface for that. So this uses its stack of set-ups, as the plugins that retry tests
do.
"""

from __future__ import annotations

import contextlib
import os
import warnings
from typing import Any, Collection, Iterator

import pytest
from _pytest.logging import caplog_records_key

_FAILURES = Exception, pytest.fail.Exception, pytest.skip.Exception, SystemExit


def attributes_of(item: pytest.Item) -> dict[str, object]:
    """Those of the `self` of a test that is a method. pytest itself lets go of a TestCase."""
    instance = None if hasattr(type(item), "_testcase") else getattr(item, "instance", None)
    return {} if isinstance(instance, type) else getattr(instance, "__dict__", {})


def let_go(item: Any, wider_attributes: Collection[str]) -> None:  # noqa: ANN401
    """Drops what pytest keeps of a test whose own fixtures are gone: its arguments, its `self`, and
    the records that it logged, with their arguments. The report has their text."""
    attributes = attributes_of(item)
    for name in attributes.keys() - wider_attributes:
        del attributes[name]
    if getattr(item, "funcargs", None):
        item.funcargs = dict.fromkeys(item.funcargs)
    logging = item.config.pluginmanager.get_plugin("logging-plugin")
    for records in item.stash.get(caplog_records_key, {}).values():
        records.clear()
    for handler in (logging.caplog_handler, logging.report_handler) if logging else ():
        handler.records.clear()


class _WithoutReports:
    """A subtest logs its own report."""

    def __init__(self, hooks: object) -> None:
        self.hooks = hooks

    def __getattr__(self, name: str) -> object:
        is_muted = name in ("pytest_runtest_logreport", "pytest_exception_interact")
        return (lambda **_: None) if is_muted else getattr(self.hooks, name)


@contextlib.contextmanager
def _in_place_of(item: Any, current: Any) -> Iterator[None]:  # noqa: ANN401
    """`item` borrows what plugins have stashed for `current`, such as the handler behind caplog."""
    session, stash, properties = item.session, item.stash, len(item.user_properties)
    hooks_for = session.gethookproxy
    variable = os.environ.get("PYTEST_CURRENT_TEST", "")
    session.gethookproxy = lambda path: _WithoutReports(hooks_for(path))
    os.environ["PYTEST_CURRENT_TEST"] = f"{item.nodeid} (call)".replace("\0", "(null)")
    item.stash = pytest.Stash()
    item.stash._storage.update({**current.stash._storage, **stash._storage})
    logging = item.config.pluginmanager.get_plugin("logging-plugin")
    if logging:
        logging.caplog_handler.reset()
    try:
        with warnings.catch_warnings(record=True):
            yield
    finally:
        del session.gethookproxy, item.user_properties[properties:]
        item.stash = stash
        os.environ["PYTEST_CURRENT_TEST"] = variable


def run_again(item: Any, current: pytest.Item, wider_attributes: Collection[str]) -> bool:  # noqa: ANN401
    """For the teardown of `current`, with nothing set up that `item` does not need. Returns whether
    it passed."""
    state = item.session._setupstate
    has_passed = False
    with _in_place_of(item, current):
        if hasattr(item, "_request"):
            item._initrequest()
        with contextlib.suppress(*_FAILURES):
            try:
                state.setup(item)
                item.runtest()
                # A TestCase stores its failures, and does not raise them.
                has_passed = not vars(item).pop("_excinfo", None)
            finally:
                state.teardown_exact(item.parent)
        let_go(item, wider_attributes)
    return has_passed
