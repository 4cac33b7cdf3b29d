"""Gradients written out in NumPy, for small networks on a CPU. Tests hold them to torch's."""
