// What the tests share. They run in the folder that models.rs wrote to.

#ifndef SUPPORT_H_
#define SUPPORT_H_

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rulite.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define OK(call) CHECK((call) == kTfLiteOk)
#define RUN(test) (printf("%s\n", #test), fflush(stdout), forget_reports(), test())

// A pointer to these floats, and their count.
#define FLOATS(...) (const float[]){__VA_ARGS__}, (int)(sizeof((float[]){__VA_ARGS__}) / sizeof(float))

_Noreturn void fail(const char *file, int line, const char *condition);

// An error reporter, and whether it has been told this text since the test began.
void record(void *user_data, const char *format, va_list args);
bool was_reported(const char *text);
void forget_reports(void);

// Options whose errors are recorded.
TfLiteInterpreterOptions *new_options(void);

// An interpreter of NAME.tflite, or null. The model and the options are deleted at once.
TfLiteInterpreter *open_model(const char *name, TfLiteInterpreterOptions *options);

// Resizes each input to a vector of these values, allocates, and writes them.
void feed(TfLiteInterpreter *interpreter, const float *values, int count);

// Whether the tensor is a vector of these values.
bool holds(const TfLiteTensor *tensor, const float *values, int count);

// Whether a run succeeds, and the first output is then a vector of these values.
bool gives(TfLiteInterpreter *interpreter, const float *values, int count);

// For kernels.
int length(const TfLiteOpaqueTensor *tensor);
TfLiteStatus set_length(TfLiteOpaqueContext *context, TfLiteOpaqueTensor *tensor, int count);

void test_interpreters(void);
void test_tensors(void);
void test_signatures(void);
void test_operators(void);
void test_delegates(void);
void test_classic_interface(void);
void test_asynchronous_runs(void);

#endif
