"""Turns C headers into the function tables of `clmath.native`: parse, model, render."""
