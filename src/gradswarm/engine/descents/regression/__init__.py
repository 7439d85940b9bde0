"""The descent for noisy values: trust-region steps on a model that is regressed on the points seen so far."""
