"""What the tests and the benchmarks share: a JupyterLab driver, and the paths of their inputs."""
