"""The bi-tempered loss: kernels, the scaled loss that models train on, public functions."""
