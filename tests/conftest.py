import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def public_data():
    folder = os.environ.get("MODFACT_TEST_DATA", "")
    if not (folder and Path(folder).is_dir()):
        pytest.skip("MODFACT_TEST_DATA does not name the folder of public sample files")
    return Path(folder)
