"""Other ways to compute the heaviest operators on a CPU in fp32, and the choice among them."""
