"""The parts of TableEncoder. They import nothing else of the package."""
