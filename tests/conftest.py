"""Fixtures for tests/system and tests/stack."""

import shutil
import tempfile

import pytest

pytest.register_assert_rewrite("harness")

from harness import Machine  # noqa: E402


@pytest.fixture
def machine():
    folder = tempfile.mkdtemp(prefix="gpuwatch-")  # short, for the sockets in it
    machine = Machine(folder)
    try:
        yield machine
    finally:
        machine.close()
        shutil.rmtree(folder)
