"""JIT compilation, memory limits, progress reports and cancellation."""
