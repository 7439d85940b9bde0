"""Runs any engine against any evaluator: limits, callbacks, progress, Ctrl-C and checkpoints."""
