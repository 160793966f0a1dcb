"""What this daemon has served since it started, as plain counts that cost a request little."""

from bisect import bisect_left
from collections import Counter, defaultdict

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, float("inf"))


class Traffic:
    def __init__(self) -> None:
        self.errors: Counter[str] = Counter()  # by code
        self.counts: dict[str, list[int]] = defaultdict(lambda: [0] * len(BUCKETS))  # by route
        self.seconds: dict[str, float] = defaultdict(float)

    def served(self, route: str, seconds: float) -> None:
        self.counts[route][bisect_left(BUCKETS, seconds)] += 1
        self.seconds[route] += seconds
