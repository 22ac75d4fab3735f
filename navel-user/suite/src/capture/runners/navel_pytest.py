"""Tells Navel where each test begins and ends, by writes to /dev/null that it overhears."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

_SINK = os.open(os.devnull, os.O_WRONLY)
_reports: list[pytest.TestReport] = []


def _tell(cue: object) -> None:
    os.write(_SINK, b"\0navel" + json.dumps(cue).encode())


def pytest_configure(config: pytest.Config) -> None:
    """Keeps this plug-in out of the list at the top of pytest's output."""
    listed = getattr(config.pluginmanager, "_plugin_distinfo", [])
    listed[:] = [pair for pair in listed if pair[0] is not sys.modules[__name__]]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> None:
    """Leaves out the tests that an earlier process has run."""
    done = set(
        json.loads(Path(__file__).with_name("done.json").read_text(encoding="utf-8"))
    )
    items[:] = [item for item in items if item.nodeid not in done]
    if not hasattr(config, "workerinput"):
        _tell({"collected": [item.nodeid for item in items]})


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, Any, None]:
    """Takes a test's fixtures for a part of it."""
    _reports.clear()
    _tell({"begin": item.nodeid})
    outcome = yield
    if outcome.excinfo is None:
        failures = [report.longreprtext for report in _reports if report.failed]
        skipped = any(report.skipped for report in _reports)
        verdict = "failed" if failures else "skipped" if skipped else "passed"
        _tell(
            {
                "end": [
                    verdict,
                    "\n".join(failures)[-8192:].encode(errors="replace").decode(),
                ]
            }
        )


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> None:
    """Leaves out the describing of a failure, which calls the extension too."""
    if call.excinfo is not None:
        _tell("raised")


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """Notes how each phase of the test went."""
    _reports.append(report)
