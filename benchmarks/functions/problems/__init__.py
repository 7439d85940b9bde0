"""Test problems with known optima: `design` and `wider` to tune on, and `aside` and `fresh` to check a design.

from benchmarks.functions.problems.design import DESIGN

for problem in DESIGN:
    value, value_and_gradient = problem.compiled
    print(problem.name, problem.lower, problem.upper, problem.target, value(problem.start(0)))
"""
