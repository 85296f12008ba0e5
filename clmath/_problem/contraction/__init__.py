"""einsum and tensordot, reduced to products, sums and copies."""
