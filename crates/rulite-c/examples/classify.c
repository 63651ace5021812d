// Prints the best class of a model that has one input, and scores of floats or bytes as its first output.
//
//   classify model.tflite input.bin

#include <stdio.h>

#include "rulite.h"

static float score(const TfLiteTensor *scores, int index) {
  if (scores->type == kTfLiteFloat32) return scores->data.f[index];
  return scores->type == kTfLiteInt8 ? scores->data.int8[index] : scores->data.uint8[index];
}

int main(int count, char **arguments) {
  if (count != 3) return fputs("usage: classify MODEL INPUT\n", stderr), 2;

  // The library gives its own reasons on standard error.
  TfLiteModel *model = TfLiteModelCreateFromFile(arguments[1]);
  TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, NULL);
  TfLiteModelDelete(model);
  if (TfLiteInterpreterAllocateTensors(interpreter) != kTfLiteOk) return 1;

  TfLiteTensor *input = TfLiteInterpreterGetInputTensor(interpreter, 0);
  FILE *file = fopen(arguments[2], "rb");
  if (!file) return perror(arguments[2]), 1;
  if (fread(input->data.raw, 1, input->bytes, file) != input->bytes || fgetc(file) != EOF) {
    return fprintf(stderr, "%s must have %zu bytes\n", arguments[2], input->bytes), 1;
  }
  fclose(file);
  if (TfLiteInterpreterInvoke(interpreter) != kTfLiteOk) return 1;

  const TfLiteTensor *scores = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  int best = 0, classes = TfLiteTensorDim(scores, TfLiteTensorNumDims(scores) - 1);
  for (int index = 1; index < classes; index++) {
    if (score(scores, index) > score(scores, best)) best = index;
  }
  printf("%d\n", best);
  TfLiteInterpreterDelete(interpreter);
  return 0;
}
