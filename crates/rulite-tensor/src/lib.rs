//! Element types, shapes, quantization, tensor views and the memory arena of rulite.
