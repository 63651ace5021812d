// The two functions that need a va_list. See variadic.rs.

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

INTERNAL void rulite_report_list(const Reporter *reporter, const char *format, va_list args) {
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
  rulite_report_list(reporter, format, args);
  va_end(args);
}
