import subprocess

import harness
import pytest
from cross.systems import AARCH64, MUSL, WINDOWS, WINE


@pytest.fixture(scope="session")
def windows():
    subprocess.run([WINE, "--stay"], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    yield WINDOWS
    subprocess.run([WINE, "--stop"], check=True)


@pytest.fixture(params=["windows", "aarch64", "musl"])
def system(request):
    return {"aarch64": AARCH64, "musl": MUSL}.get(request.param) or request.getfixturevalue("windows")


@pytest.fixture
def folder(tmp_path):
    """It has a name that needs quoting, and a file to read."""
    (folder := tmp_path / "my files & é").mkdir()
    (folder / "hello.txt").write_text("héllo ✓")
    return folder


@pytest.fixture(scope="session")
def http_server():
    with harness.serve_everything() as url:
        yield url
