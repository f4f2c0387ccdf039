"""Trials in which a process, the provider or the shop fails. Each says whether its fault showed."""

from collections.abc import Callable

from bench import Bench

TRIALS: dict[str, Callable[[Bench], bool]] = {}
