"""The matrix product's kernels. docs/gemm-kernels.md explains them and the rules that choose."""
