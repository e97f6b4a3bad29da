"""Episodes on two simulated logs, and MINEPI beside Desbordante's AFEM. Reading is included."""

from functools import partial

import desbordante

import fourfold
from benchmarks.timing import SHARED, header, row, timed

SMALL, LARGE = (SHARED / f"reference/episodes/alarms_{n}.txt" for n in (10_000, 100_000))


def afem():
    miner = desbordante.fem.AFEM()
    miner.load_data(sequence=str(LARGE))
    miner.execute(minsup=1000, window_size=8, threads=0)
    return miner.get_frequent_episodes()


def mined(*arguments, **options):
    return fourfold.episodes(*arguments, **options).to_polars()


def main():
    jobs = {
        "EMDO, 10,000 points, support 100": partial(mined, SMALL, 100),
        "EMDO, 100,000 points, support 1,000": partial(mined, LARGE, 1000),
        "MINEPI, 100,000, support 1,000, width 8": partial(
            mined, LARGE, 1000, method="minepi", width=8
        ),
        "AFEM, the same": afem,
        "EMDO, 100,000, support 1,000, span 8": partial(mined, LARGE, 1000, span=8),
        "EMDO, 10,000, support 100, span 100": partial(mined, SMALL, 100, span=100),
        "Rules, 10,000, support 100, confidence 0.5": partial(mined, SMALL, 100, 0.5),
        "Tested episodes, 100,000": partial(mined, LARGE),
    }
    header("Job", "Found", "Only bounded", "Seconds")
    seconds = []
    for name, job in jobs.items():
        took, found = timed(job, 5)
        seconds.append(took)
        bounded = "" if job is afem else f"{(~found['exact']).sum():,}"
        row(name, f"{len(found):,}", bounded, f"{took:.2f}")
    print(f"\nTen times the points take {seconds[1] / seconds[0]:.1f} times as long.")
    print(f"MINEPI takes {seconds[2] / seconds[3]:.1f} times as long as AFEM.")


if __name__ == "__main__":
    main()
