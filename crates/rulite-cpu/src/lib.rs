//! The CPU backend of rulite: threads, packed weights, GEMM and SIMD micro-kernels.
