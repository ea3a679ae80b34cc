"""Measured figures, and how they are printed."""

from typing import NamedTuple


class Metric(NamedTuple):
    name: str
    unit: str


Figures = dict[Metric, float]


def print_comparison(what: str, ours: float, peer: str, theirs: float, unit: str) -> None:
    print(f"{what}: {ours:.3g} {unit}; {peer}: {theirs:.3g} {unit}; ratio {ours / theirs:.3g}", flush=True)
