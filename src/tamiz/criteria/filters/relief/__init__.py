"""ReliefF and RReliefF."""
