"""The descent for problems with bounds alone: projected quasi-Newton steps within a trust radius."""
