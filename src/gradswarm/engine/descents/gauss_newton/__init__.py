"""The descent for least squares: Levenberg-Marquardt steps within bounds, with linear parameters solved for."""
