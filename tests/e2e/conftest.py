import pytest

from tests.support.world import new_world


@pytest.fixture(scope="module")
async def _shared(request, tmp_path_factory):
    async with new_world(tmp_path_factory.mktemp("world")) as world:
        await world.start(**getattr(request.module, "SETTINGS", {}))
        yield world


@pytest.fixture
async def world(_shared):
    """A running bot that a module's tests share. It has the module's `SETTINGS`, if any."""
    _shared.reset()
    yield _shared
    _shared.dial("release", True)
    await _shared.settled()
    _shared.check()


@pytest.fixture
async def own(tmp_path):
    """A world of the test's own, with no bot started yet."""
    async with new_world(tmp_path) as world:
        yield world
        world.check()
