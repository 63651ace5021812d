//! The .tflite file format: verified loading and a small model writer.
