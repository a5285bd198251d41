"""Measurements and fingerprints to the causes of a gap."""
