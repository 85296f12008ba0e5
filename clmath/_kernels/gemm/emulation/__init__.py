"""Large products, emulated on tensor cores that multiply narrower numbers, where a guard allows it."""
