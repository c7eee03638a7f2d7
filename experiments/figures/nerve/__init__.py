"""Deng et al., "Multiplierless Spiking Neural Network for Motor Signal Decoding"."""
