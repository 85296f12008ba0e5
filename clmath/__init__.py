"""GEMM and DFT on pyopencl arrays."""
