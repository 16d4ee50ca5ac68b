"""What every solve path shares: units, refinement, membership, dilation and other norms."""
