import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.processes import listening_port, wait_until_up

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def model_server():
    """The URL of a real OpenAI-compatible server with a real, tiny model."""
    command = [Path(sys.executable).with_name("transformers"), "serve", SMALL_MODEL]
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", "0"]) as process:
        try:
            port = listening_port(process)
            wait_until_up(process, f"http://127.0.0.1:{port}/health", 600)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    found = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)
