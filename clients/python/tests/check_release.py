"""Installs the package as a newcomer would, outside the checkout, and limits real apps with it."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

from servers import HOST, connect, free_port, listening, server, url

PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE.parents[1]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def check(source: str, work: Path, port: int) -> None:
    python = str(work / "venv/bin/python")

    def run(*words: str) -> str:
        return subprocess.check_output([python, *words], cwd=work, env=ENVIRONMENT, text=True)

    def install(*packages: str) -> None:
        pins = "--constraint", str(PACKAGE / "requirements.txt")
        run("-m", "pip", "install", "--quiet", "--disable-pip-version-check", *pins, *packages)

    subprocess.run([sys.executable, "-m", "venv", work / "venv"], check=True)
    install(source)
    assert list(work.glob("venv/lib/*/site-packages/sliding_window/py.typed"))
    # The manual's first example, which needs none of the extras.
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert run("-c", example[1].replace("localhost:6379", f"{HOST}:{port}")) == "99 left\n"

    install("fastapi", "slowapi", "uvicorn")
    for app, uri in ("with_slowapi", f"sw+{url(port)}"), ("with_middleware", url(port)):
        shutil.copy(PACKAGE / f"tests/apps/{app}.py", work)
        web = free_port()
        command = [python, "-m", "uvicorn", "--host", HOST, "--port", str(web), f"{app}:app"]
        with (
            listening(command, web, cwd=work, env={**ENVIRONMENT, "STORAGE_URI": uri}),
            httpx.Client(base_url=f"http://{HOST}:{web}", timeout=60, trust_env=False) as client,
        ):
            assert [client.get("/").status_code for _ in range(21)] == [200] * 20 + [429]
    assert connect(port).info("sw")["sw_denied"] == 2


def main() -> None:
    (wheel,) = ROOT.glob("dist/sliding_window_client-*.whl")
    repository = f"git+{ROOT.as_uri()}#subdirectory=clients/python"
    for name, source in ("the wheel", wheel.as_uri()), ("a git URL", repository):
        with tempfile.TemporaryDirectory() as work, server() as port:
            check(source, Path(work), port)
        print(f"ok: the Python package, from {name}")


if __name__ == "__main__":
    main()
