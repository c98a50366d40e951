import gc

import pytest
from filelock import FileLock, Timeout

from tuyere_warehouse.paths import PlantPaths
from tuyere_warehouse.storage.lock import lock_plant


def test_lock_plant_excludes_other_holders_until_exit(tmp_path):
    other_lock = FileLock(tmp_path / "data/lock", timeout=0)
    with lock_plant(PlantPaths(tmp_path), print):
        gc.collect()
        with pytest.raises(Timeout):
            other_lock.acquire()
    with other_lock:
        assert other_lock.is_locked
