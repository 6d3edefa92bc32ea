"""The parts of a task folder: its settings, its Dockerfile, and the manifest of images."""
