import pytest

from scenes import (
    run_on,
    viewing,
    write_dataset,
)
from viewed import HOSTILE


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    data = write_dataset(tmp_path_factory.mktemp("viewed") / "data")
    lines = (data / "manifest.csv").read_text().splitlines()
    (data / "manifest.csv").write_text("".join(f"{line},{n % 3 if n else 'grade'}\n" for n, line in enumerate(lines)))
    run_on(data, "method=darkness", "budget=smoke")
    run_on(data, "method=constant", f"name={HOSTILE}")
    return data.parent / "runs"


@pytest.fixture(scope="session")
def address(runs):
    with viewing(runs) as (_, address):
        yield address
