// Tensors' fields, and where their memory is.

#include "support.h"

static void tensors_and_their_data_stay_put(void) {
  TfLiteInterpreter *interpreter = open_model("chain", new_options());
  TfLiteTensor *x = TfLiteInterpreterGetInputTensor(interpreter, 0);
  const TfLiteTensor *y = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  CHECK(x->type == kTfLiteFloat32 && !x->data.raw && x->bytes == 4 && strcmp(x->name, "x") == 0);
  CHECK(x->dims_signature->size == 1 && x->dims_signature->data[0] == -1);

  for (int count = 2; count < 2000; count *= 30) {
    OK(TfLiteInterpreterResizeInputTensor(interpreter, 0, &count, 1));
    CHECK(x->dims->data[0] == count && x->bytes == count * sizeof(float));
    OK(TfLiteInterpreterAllocateTensors(interpreter));
    CHECK(TfLiteIntArrayEqual(x->dims, y->dims) && y->allocation_type == kTfLiteArenaRw);
    float *in = x->data.f;
    const float *out = y->data.f;
    for (int run = 1; run <= 2; run++) {
      in[count - 1] = run;
      OK(TfLiteInterpreterInvoke(interpreter));
      OK(TfLiteInterpreterAllocateTensors(interpreter));
      CHECK(out[count - 1] == 10 - 2 * run && in[count - 1] == run && x->data.f == in && y->data.f == out);
    }
  }
  TfLiteInterpreterDelete(interpreter);
}

static void quantization_and_constants_show_in_the_fields(void) {
  TfLiteInterpreter *interpreter = open_model("quantized", new_options());
  TfLiteTensor *x = TfLiteInterpreterGetInputTensor(interpreter, 0);
  CHECK(x->params.scale == 0.5f && TfLiteTensorQuantizationParams(x).zero_point == -3);
  CHECK(strcmp(TfLiteTypeGetName(x->type), "INT8") == 0);

  const TfLiteTensor *filter = TfLiteInterpreterGetTensor(interpreter, 1);
  const TfLiteAffineQuantization *affine = filter->quantization.params;
  CHECK(filter->allocation_type == kTfLiteMmapRo && filter->data.int8[1] == 1 && filter->params.scale == 0);
  CHECK(filter->quantization.type == kTfLiteAffineQuantization && affine->quantized_dimension == 0);
  CHECK(affine->scale->size == 2 && affine->scale->data[1] == 2 && affine->zero_point->data[1] == 0);

  OK(TfLiteInterpreterAllocateTensors(interpreter));
  x->data.int8[0] = 1;
  OK(TfLiteInterpreterInvoke(interpreter));
  const int8_t *y = TfLiteTensorData(TfLiteInterpreterGetOutputTensor(interpreter, 0));
  CHECK(y[0] == 1 && y[1] == 5);
  TfLiteInterpreterDelete(interpreter);
}

static void an_output_whose_shape_depends_on_data_follows_each_run(void) {
  TfLiteInterpreter *interpreter = open_model("dynamic", new_options());
  OK(TfLiteInterpreterAllocateTensors(interpreter));
  const TfLiteTensor *range = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  const int32_t *rank = TfLiteInterpreterGetOutputTensor(interpreter, 1)->data.i32;
  CHECK(range->allocation_type == kTfLiteDynamic);
  for (const int *limit = (int[]){3, 100, 0, 2, -1}; *limit >= 0; limit++) {
    *TfLiteInterpreterGetInputTensor(interpreter, 0)->data.i32 = *limit;
    OK(TfLiteInterpreterInvoke(interpreter));
    CHECK(range->dims->data[0] == *limit && range->bytes == *limit * sizeof(int32_t) && *rank == 0);
    CHECK(*limit == 0 || range->data.i32[*limit - 1] == *limit - 1);
  }
  TfLiteInterpreterDelete(interpreter);
}

static bool has_string(const TfLiteTensor *tensor, int position, const char *expected) {
  const char *bytes;
  int size;
  OK(TfLiteOpaqueTensorGetString((const TfLiteOpaqueTensor *)tensor, position, &bytes, &size));
  return size == (int)strlen(expected) && memcmp(bytes, expected, size) == 0;
}

static void strings_are_written_by_a_call_or_as_raw_bytes(void) {
  TfLiteInterpreter *interpreter = open_model("strings", new_options());
  OK(TfLiteInterpreterAllocateTensors(interpreter));
  TfLiteTensor *words = TfLiteInterpreterGetInputTensor(interpreter, 0);
  const TfLiteTensor *chosen = TfLiteInterpreterGetOutputTensor(interpreter, 0);
  const char *texts[] = {"one", "", "three"};
  OK(TfLiteOpaqueTensorWriteStrings((TfLiteOpaqueTensor *)words, texts, 3, (int[]){3, 0, 5}));
  OK(TfLiteInterpreterInvoke(interpreter));
  CHECK(TfLiteOpaqueTensorGetStringCount((const TfLiteOpaqueTensor *)chosen) == 2);
  CHECK(has_string(chosen, 0, "three") && has_string(chosen, 1, "one"));

  struct { int32_t count, offsets[4]; char bytes[4]; } raw = {3, {20, 21, 22, 24}, {'a', 'b', 'c', 'd'}};
  OK(TfLiteTensorRealloc(sizeof raw, words));
  OK(TfLiteTensorCopyFromBuffer(words, &raw, sizeof raw));
  OK(TfLiteInterpreterInvoke(interpreter));
  CHECK(has_string(chosen, 0, "cd") && has_string(chosen, 1, "a"));

  words->data.i32[4] = 1000;
  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError && was_reported("offsets"));
  TfLiteInterpreterDelete(interpreter);
}

// As go-tflite does: the tensor gets a caller's bytes, and a kind of memory that nothing frees.
static void point_at(TfLiteTensor *tensor, const void *data, size_t bytes, TfLiteAllocationType kind) {
  if (tensor->allocation_type == kTfLiteDynamic) free(tensor->data.raw);
  tensor->data.raw_const = data;
  tensor->bytes = bytes;
  tensor->allocation_type = kind;
}

static void strings_are_read_from_a_callers_memory_of_any_kind(void) {
  static const struct { int32_t count, offsets[4]; char bytes[4]; } three = {3, {20, 21, 22, 24}, {'a', 'b', 'c', 'd'}};
  static const struct { int32_t count, offsets[5]; char bytes[4]; } four = {4, {24, 25, 26, 27, 28}, {'w', 'x', 'y', 'z'}};
  const TfLiteAllocationType kinds[] = {kTfLiteMmapRo, kTfLitePersistentRo, kTfLiteCustom, kTfLiteArenaRw};
  for (int kind = 0; kind < 4; kind++) {
    TfLiteInterpreter *interpreter = open_model("strings", new_options());
    OK(TfLiteInterpreterResizeInputTensor(interpreter, 0, (int[]){3}, 1));
    OK(TfLiteInterpreterAllocateTensors(interpreter));
    TfLiteTensor *words = TfLiteInterpreterGetInputTensor(interpreter, 0);
    const TfLiteTensor *chosen = TfLiteInterpreterGetOutputTensor(interpreter, 0);
    point_at(words, &three, sizeof three, kinds[kind]);
    OK(TfLiteInterpreterInvoke(interpreter));
    CHECK(has_string(chosen, 0, "cd") && has_string(chosen, 1, "a"));

    // go-tflite leaves the old dimension, whatever the count.
    point_at(words, &four, sizeof four, kinds[kind]);
    OK(TfLiteInterpreterAllocateTensors(interpreter));
    OK(TfLiteInterpreterInvoke(interpreter));
    CHECK(has_string(chosen, 0, "y") && has_string(chosen, 1, "w"));
    TfLiteInterpreterDelete(interpreter);
  }
}

static void numbers_are_read_from_memory_that_is_marked_read_only(void) {
  static const float first[] = {3, 4}, second[] = {0, 1};
  TfLiteInterpreter *interpreter = open_model("chain", new_options());
  feed(interpreter, FLOATS(1, 2));
  point_at(TfLiteInterpreterGetInputTensor(interpreter, 0), first, sizeof first, kTfLiteMmapRo);
  CHECK(gives(interpreter, FLOATS(4, 2)));
  point_at(TfLiteInterpreterGetInputTensor(interpreter, 0), second, sizeof second, kTfLiteMmapRo);
  CHECK(gives(interpreter, FLOATS(10, 8)));
  TfLiteInterpreterDelete(interpreter);
}

static float total_after(TfLiteInterpreter *interpreter, float value) {
  *TfLiteInterpreterGetInputTensor(interpreter, 0)->data.f = value;
  OK(TfLiteInterpreterInvoke(interpreter));
  return *TfLiteInterpreterGetOutputTensor(interpreter, 0)->data.f;
}

static void variables_can_be_read_written_and_reset(void) {
  TfLiteInterpreter *interpreter = open_model("stateful", new_options());
  OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK(TfLiteInterpreterGetVariableTensorCount(interpreter) == 1);
  float *state = TfLiteInterpreterGetVariableTensor(interpreter, 0)->data.f;
  CHECK(total_after(interpreter, 1) == 1 && total_after(interpreter, 2) == 3 && *state == 3);
  *state = 10;
  OK(TfLiteInterpreterAllocateTensors(interpreter));
  CHECK(total_after(interpreter, 1) == 11);
  OK(TfLiteInterpreterResetVariableTensors(interpreter));
  CHECK(total_after(interpreter, 1) == 1);
  TfLiteInterpreterDelete(interpreter);
}

static TfLiteStatus place(TfLiteInterpreter *interpreter, int tensor, float *memory, int count) {
  TfLiteCustomAllocation allocation = {memory, count * sizeof(float)};
  return TfLiteInterpreterSetCustomAllocationForTensor(interpreter, tensor, &allocation, 0);
}

static void an_intermediate_tensor_is_written_to_its_custom_allocation(void) {
  TfLiteInterpreter *interpreter = open_model("chain", new_options());
  float *twice = aligned_alloc(64, 64);
  feed(interpreter, FLOATS(0));
  OK(place(interpreter, 1, twice, 2));
  feed(interpreter, FLOATS(1, 2));
  CHECK(gives(interpreter, FLOATS(8, 6)) && twice[0] == 2 && twice[1] == 4);
  TfLiteInterpreterDelete(interpreter);
  free(twice);
}

static void an_output_of_a_stored_size_has_its_memory_before_the_first_run(void) {
  TfLiteInterpreter *interpreter = open_model("reshaped", new_options());
  OK(TfLiteInterpreterAllocateTensors(interpreter));
  const float *result = TfLiteTensorData(TfLiteInterpreterGetOutputTensor(interpreter, 0));
  OK(TfLiteTensorCopyFromBuffer(TfLiteInterpreterGetInputTensor(interpreter, 0), (float[]){3, 4}, 8));
  OK(TfLiteTensorCopyFromBuffer(TfLiteInterpreterGetInputTensor(interpreter, 1), (int32_t[]){2, 1}, 8));
  OK(TfLiteInterpreterInvoke(interpreter));
  CHECK(result && result[1] == 4);
  TfLiteInterpreterDelete(interpreter);
}

static void runs_read_and_write_custom_allocations(void) {
  TfLiteInterpreter *interpreter = open_model("chain", new_options());
  float *in = aligned_alloc(64, 64), *out = aligned_alloc(64, 64), *other = aligned_alloc(64, 64);
  CHECK(place(interpreter, 0, in + 1, 3) == kTfLiteError && was_reported("aligned"));
  OK(place(interpreter, 0, in, 3));
  OK(place(interpreter, 4, out, 2));
  feed(interpreter, FLOATS(1, 2));
  CHECK(gives(interpreter, FLOATS(8, 6)) && in[1] == 2 && out[1] == 6);

  OK(TfLiteInterpreterResizeInputTensor(interpreter, 0, (int[]){3}, 1));
  CHECK(TfLiteInterpreterAllocateTensors(interpreter) == kTfLiteError && was_reported("custom allocation has 8"));
  OK(place(interpreter, 4, other, 3));
  free(out);
  feed(interpreter, FLOATS(1, 2, 3));
  CHECK(gives(interpreter, FLOATS(8, 6, 4)) && other[2] == 4);
  free(in);
  free(other);
  TfLiteInterpreterDelete(interpreter);
}

static void an_input_is_read_from_wherever_its_field_points(void) {
  TfLiteInterpreter *interpreter = open_model("chain", new_options());
  feed(interpreter, FLOATS(1, 2));
  TfLiteInterpreterGetInputTensor(interpreter, 0)->data.f = (float[]){3, 4};
  CHECK(gives(interpreter, FLOATS(4, 2)));
  TfLiteInterpreterDelete(interpreter);
}

void test_tensors(void) {
  RUN(tensors_and_their_data_stay_put);
  RUN(quantization_and_constants_show_in_the_fields);
  RUN(an_output_whose_shape_depends_on_data_follows_each_run);
  RUN(strings_are_written_by_a_call_or_as_raw_bytes);
  RUN(strings_are_read_from_a_callers_memory_of_any_kind);
  RUN(numbers_are_read_from_memory_that_is_marked_read_only);
  RUN(variables_can_be_read_written_and_reset);
  RUN(an_intermediate_tensor_is_written_to_its_custom_allocation);
  RUN(an_output_of_a_stored_size_has_its_memory_before_the_first_run);
  RUN(runs_read_and_write_custom_allocations);
  RUN(an_input_is_read_from_wherever_its_field_points);
}
