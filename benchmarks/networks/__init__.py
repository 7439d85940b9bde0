"""Network training: GradSwarm beside tuned peers. Run `python -m benchmarks.networks --help`."""
