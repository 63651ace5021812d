"""rulite, under the name of TensorFlow Lite's runtime."""

# That of its last release, so that any requirement which that meets is met.
__version__ = "2.14.0+rulite"
