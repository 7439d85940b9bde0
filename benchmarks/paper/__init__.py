"""The experiments of Deng and Fan on functions, run again: `python -m benchmarks.paper`."""
