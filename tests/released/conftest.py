import pytest

from support.release import unpack_release


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The folder of the released commit's files."""
    return unpack_release(tmp_path_factory.mktemp("release"))
