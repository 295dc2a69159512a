import timeit

import pytest

RATIOS = []


@pytest.fixture
def against(benchmark):
    """Benchmark `work`, time `baseline` in the same run, and return how many times as fast `work` is."""

    def compare(title, work, baseline, rounds=3):
        baseline_s = min(timeit.repeat(baseline, number=1, repeat=rounds))
        benchmark.pedantic(work, rounds=rounds, warmup_rounds=rounds > 1)
        work_s = benchmark.stats["min"]
        benchmark.extra_info |= {"baseline_s": baseline_s, "ratio": baseline_s / work_s}
        RATIOS.append(f"{title}: {work_s:.3f} s against {baseline_s:.3f} s, a ratio of {baseline_s / work_s:.2f}")
        return baseline_s / work_s

    return compare


@pytest.fixture
def note():
    """Adds a line to the summary."""
    return RATIOS.append


def pytest_terminal_summary(terminalreporter):
    for line in RATIOS:
        terminalreporter.write_line(line)
