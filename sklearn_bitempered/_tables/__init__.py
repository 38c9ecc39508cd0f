"""The parts of TableEncoder."""
