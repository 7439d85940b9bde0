"""The search for least squares: starts that hop between Gauss-Newton descents, on one data set or on many.

Parameters that enter the residuals linearly are never drawn. They are solved for at every point, so a draw is judged
by its shape alone and not by a wrong amplitude or offset (variable projection: Golub and Pereyra, 1973).
"""
