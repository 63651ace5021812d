// rulite's C interface, which is LiteRT's and a few functions that start with `Rulite`. See docs/c.md.
//
// Generated from the Rust source by `cargo xtask codegen`; do not edit.
//
// Given a null pointer or a bad index, a function returns an error status, null, zero or -1. What a `Create` or a
// `Get...Runner` returns belongs to the caller, and has a `Delete` that also accepts null.

#ifndef RULITE_H_
#define RULITE_H_

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// In a kernel or a delegate: reports a condition that does not hold, and returns an error.
#define TF_LITE_OPAQUE_ENSURE(context, condition) \
  do { \
    if (condition) break; \
    TfLiteOpaqueContextReportError(context, "%s:%d: %s does not hold", __FILE__, __LINE__, #condition); \
    return kTfLiteError; \
  } while (0)
