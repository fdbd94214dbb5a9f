"""F and correlation: how closely one column goes with the target."""
