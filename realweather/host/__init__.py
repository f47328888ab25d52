"""The only place that patches or launches BasicSR, and the checking of option files."""
