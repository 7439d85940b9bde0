"""The search for the peaks of `models.peaks`, which knows what each parameter means and so needs few descents."""
