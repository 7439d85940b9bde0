"""Deng and Fan's method as published."""
