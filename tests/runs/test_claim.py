import concurrent.futures
import json
import threading
import time

import pytest
from etils import epath

from ldg_jax import InputError
from ldg_jax.runs.claim import EXPIRY_SECONDS, claim


def plant(folder, **changes):
    """Leaves a claim like this process's, with some fields changed."""
    with claim(folder):
        (own,) = folder.glob("*.json")
        holder = json.loads(own.read_text())
    (folder / "other.json").write_text(json.dumps(holder | changes))


def test_another_machines_claim_stands_until_it_expires(tmp_path):
    folder = epath.Path(tmp_path)
    plant(folder, machine="elsewhere 1")
    with pytest.raises(InputError, match="on elsewhere"), claim(folder):
        pass
    (folder / "other.json").unlink()
    plant(folder, machine="elsewhere 1", renewed=time.time() - EXPIRY_SECONDS - 1)
    with claim(folder):
        assert not (folder / "other.json").exists()


@pytest.mark.parametrize("changes", [{"pid": 2**22 + 1}, {"since": 1000.0}])
def test_a_dead_process_or_a_reused_pid_holds_nothing_up(tmp_path, changes):
    folder = epath.Path(tmp_path)
    plant(folder, **changes)
    with claim(folder):
        assert len(list(folder.glob("*.json"))) == 1


def test_a_writer_notices_that_it_was_replaced(tmp_path):
    with claim(epath.Path(tmp_path)) as check:
        check()
        next(tmp_path.glob("*.json")).unlink()
        with pytest.raises(InputError, match="taken over"):
            check()


def test_exactly_one_of_several_simultaneous_writers_wins(tmp_path):
    start, decided = threading.Barrier(4), threading.Barrier(4)

    def attempt(_):
        start.wait()
        try:
            with claim(epath.Path(tmp_path)):
                decided.wait()
                return 1
        except InputError:
            decided.wait()
            return 0

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert [sum(pool.map(attempt, range(4))) for _ in range(10)] == [1] * 10
