// The functions that need a va_list. See variadic.rs.

#include <stdarg.h>
#include <stdio.h>

#ifdef __GNUC__
// So that a plain jump can reach them.
#define INTERNAL __attribute__((visibility("hidden")))
#else
#define INTERNAL
#endif

typedef struct {
  void (*callback)(void *user_data, const char *format, va_list args);
  void *user_data;
} Reporter;

// The start of a TfLiteContext.
typedef struct {
  void *before[3];
  const Reporter *impl_;
} Context;

static void report_list(const Reporter *reporter, const char *format, va_list args) {
  if (!format) return;
  if (reporter && reporter->callback) {
    reporter->callback(reporter->user_data, format, args);
  } else {
    fputs("ERROR: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
  }
}

INTERNAL void rulite_report(const Reporter *reporter, const char *format, ...) {
  va_list args;
  va_start(args, format);
  report_list(reporter, format, args);
  va_end(args);
}

INTERNAL void rulite_context_report_list(const Context *context, const char *format, va_list args) {
  report_list(context ? context->impl_ : NULL, format, args);
}

INTERNAL void rulite_context_report(const Context *context, const char *format, ...) {
  va_list args;
  va_start(args, format);
  rulite_context_report_list(context, format, args);
  va_end(args);
}
