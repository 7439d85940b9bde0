"""Global minimisation: gradswarm beside SciPy, pycma and NLopt. Run `python -m benchmarks.functions --help`."""
