"""Reads tables as people, instruments and spreadsheets save them."""
