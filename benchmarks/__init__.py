"""Run with `python -m benchmarks`; docs/performance.md and docs/results.md hold the current figures."""
