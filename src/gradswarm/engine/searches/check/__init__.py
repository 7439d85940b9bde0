"""Checks an answer where it stands, before a run may end in success."""
