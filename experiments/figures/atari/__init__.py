"""Patel, "Playing Atari using Spiking Neural Networks"."""
