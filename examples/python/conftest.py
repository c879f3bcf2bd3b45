import os
import subprocess
import tempfile
import time
from collections.abc import Iterator

import pytest


@pytest.fixture
def socket_path() -> Iterator[str]:
    """Starts a server with the module. `make test` sets the two variables."""
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/redis.sock"
        options = ["--port", "0", "--unixsocket", path, "--loadmodule", os.environ["SW_MODULE"]]
        with subprocess.Popen([os.environ["SW_SERVER"], *options], cwd=folder) as server:
            try:
                while not os.path.exists(path):
                    assert server.poll() is None, "the server did not start"
                    time.sleep(0.01)
                yield path
            finally:
                server.kill()
