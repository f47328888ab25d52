"""Tables, plots and the analysis page."""
