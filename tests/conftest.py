import pytest

from mecore import _core


@pytest.fixture(params=_core.targets())
def target(request):
    """Runs a test on every instruction set that this machine has."""
    before = _core.target()
    _core.set_target(request.param)
    yield request.param
    _core.set_target(before)


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("MECORE_CACHE", str(folder))
    return folder
