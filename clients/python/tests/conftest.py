from collections.abc import Iterator

import pytest
import redis

import servers
from blocking import Flavour
from proxy import Proxy, proxy_to
from sliding_window import Limiter


@pytest.fixture(scope="session")
def shared_port() -> Iterator[int]:
    with servers.server() as port:
        yield port


@pytest.fixture(scope="session")
def bare_port() -> Iterator[int]:
    """A server without the module."""
    with servers.server(module=False) as port:
        yield port


@pytest.fixture(scope="session")
def shared_cluster() -> Iterator[list[int]]:
    with servers.cluster() as ports:
        yield ports


@pytest.fixture(scope="session")
def sentinel_port(shared_port: int) -> Iterator[int]:
    with servers.sentinel(shared_port) as port:
        yield port


@pytest.fixture
def port(shared_port: int) -> int:
    """An empty server."""
    servers.connect(shared_port).flushall()
    return shared_port


@pytest.fixture
def own_port() -> Iterator[int]:
    """A server that the test may stop or reconfigure."""
    with servers.server() as port:
        yield port


@pytest.fixture
def cluster(shared_cluster: list[int]) -> list[int]:
    """An empty cluster."""
    for port in shared_cluster:
        servers.connect(port).flushall()
    return shared_cluster


@pytest.fixture
def server(port: int) -> Iterator[redis.Redis]:
    with servers.connect(port) as client:
        yield client


@pytest.fixture
def proxy(port: int) -> Iterator[Proxy]:
    with proxy_to(port) as proxy:
        yield proxy


@pytest.fixture
def cluster_proxies(cluster: list[int]) -> Iterator[list[Proxy]]:
    with proxy_to(cluster[0]) as first, proxy_to(cluster[1]) as second:
        yield [first, second]


@pytest.fixture(params=["sync", "asyncio"])
def flavour(request: pytest.FixtureRequest) -> Iterator[Flavour]:
    flavour = Flavour(request.param == "asyncio")
    yield flavour
    flavour.close()


@pytest.fixture
def limiter(flavour: Flavour, port: int) -> Limiter:
    return flavour.at(port)
