"""The built-in FFT. `planner` cuts a problem into passes; `tiled` (GPUs) and `vector` (CPUs) run a pass."""
