"""Global minimisation, curve fitting and network training with nothing to tune."""
