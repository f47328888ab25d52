"""The papers' figures for a checkpoint, on one self-contained page."""
