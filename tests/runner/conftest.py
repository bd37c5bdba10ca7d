import pytest


@pytest.fixture
def runner(launcher):
    """A fresh runner from the module's `launcher`."""
    with launcher.fresh() as runner:
        yield runner
