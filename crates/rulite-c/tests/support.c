#include "support.h"

static char reports[4096];

void fail(const char *file, int line, const char *condition) {
  fprintf(stderr, "%s:%d: %s does not hold. Reports so far:\n%s\n", file, line, condition, reports);
  exit(1);
}

void record(void *user_data, const char *format, va_list args) {
  (void)user_data;
  size_t used = strlen(reports);
  vsnprintf(reports + used, sizeof reports - used, format, args);
}

bool was_reported(const char *text) { return strstr(reports, text); }

void forget_reports(void) { reports[0] = '\0'; }

TfLiteInterpreterOptions *new_options(void) {
  TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreterOptionsSetErrorReporter(options, record, NULL);
  return options;
}

TfLiteInterpreter *open_model(const char *name, TfLiteInterpreterOptions *options) {
  char path[64];
  snprintf(path, sizeof path, "%s.tflite", name);
  TfLiteModel *model = TfLiteModelCreateFromFile(path);
  CHECK(model);
  TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, options);
  TfLiteModelDelete(model);
  TfLiteInterpreterOptionsDelete(options);
  return interpreter;
}

void feed(TfLiteInterpreter *interpreter, const float *values, int count) {
  int inputs = TfLiteInterpreterGetInputTensorCount(interpreter);
  for (int i = 0; i < inputs; i++) OK(TfLiteInterpreterResizeInputTensor(interpreter, i, &count, 1));
  OK(TfLiteInterpreterAllocateTensors(interpreter));
  for (int i = 0; i < inputs; i++) {
    OK(TfLiteTensorCopyFromBuffer(TfLiteInterpreterGetInputTensor(interpreter, i), values, count * sizeof(float)));
  }
}

bool holds(const TfLiteTensor *tensor, const float *values, int count) {
  float copy[8];
  OK(TfLiteTensorCopyToBuffer(tensor, copy, count * sizeof(float)));
  return TfLiteTensorDim(tensor, 0) == count && memcmp(copy, values, count * sizeof(float)) == 0;
}

bool gives(TfLiteInterpreter *interpreter, const float *values, int count) {
  OK(TfLiteInterpreterInvoke(interpreter));
  return holds(TfLiteInterpreterGetOutputTensor(interpreter, 0), values, count);
}

int length(const TfLiteOpaqueTensor *tensor) { return (int)(TfLiteOpaqueTensorByteSize(tensor) / sizeof(float)); }

TfLiteStatus set_length(TfLiteOpaqueContext *context, TfLiteOpaqueTensor *tensor, int count) {
  TfLiteIntArray *dims = TfLiteIntArrayCreate(1);
  dims->data[0] = count;
  return TfLiteOpaqueContextResizeTensor(context, tensor, dims);
}

int main(void) {
  test_interpreters();
  test_tensors();
  test_signatures();
  test_operators();
  test_delegates();
  test_classic_interface();
  test_asynchronous_runs();
}
