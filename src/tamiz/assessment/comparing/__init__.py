"""The parts of `compare`: who takes part, the runs, the choice, and how to repeat it."""
