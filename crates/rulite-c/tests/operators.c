// Custom operators. The model is `-Scale(x)`, and `Scale` multiplies by its one byte of options.

#define _POSIX_C_SOURCE 200809L
#include <unistd.h>

#include "support.h"

typedef struct {
  float factor;
  int temporary;
} Scale;

static void *scale_init(TfLiteOpaqueContext *context, const char *buffer, size_t size) {
  CHECK(size == 1);
  Scale *scale = malloc(sizeof *scale);
  scale->factor = buffer[0];
  TfLiteOpaqueTensorBuilder *builder = TfLiteOpaqueTensorBuilderCreate();
  TfLiteOpaqueTensorBuilderSetType(builder, kTfLiteFloat32);
  OK(TfLiteOpaqueContextAddTensor(context, TfLiteOpaqueTensorBuilderSetAllocationType(builder, kTfLiteArenaRw),
                                  &scale->temporary));
  TfLiteOpaqueTensorBuilderDelete(builder);
  return scale;
}

static void scale_free(TfLiteOpaqueContext *context, void *scale) {
  CHECK(context);
  free(scale);
}

static TfLiteStatus scale_prepare(TfLiteOpaqueContext *context, TfLiteOpaqueNode *node) {
  CHECK(TfLiteOpaqueNodeNumberOfInputs(node) == 2 && !TfLiteOpaqueNodeGetInput(context, node, 1));
  const Scale *scale = TfLiteOpaqueNodeGetUserData(node);
  int count = length(TfLiteOpaqueNodeGetInput(context, node, 0));
  if (count > 4) {
    TfLiteOpaqueContextReportError(context, "%d values, over %s %.1f", count, "the limit of", 4.0);
    return kTfLiteError;
  }
  OK(TfLiteOpaqueNodeSetTemporaries(node, &scale->temporary, 1));
  OK(set_length(context, TfLiteOpaqueContextGetOpaqueTensor(context, scale->temporary), count));
  return set_length(context, TfLiteOpaqueNodeGetOutput(context, node, 0), count);
}

static TfLiteStatus scale_invoke(TfLiteOpaqueContext *context, TfLiteOpaqueNode *node) {
  const Scale *scale = TfLiteOpaqueNodeGetUserData(node);
  const TfLiteOpaqueTensor *input = TfLiteOpaqueNodeGetInput(context, node, 0);
  float *values = TfLiteOpaqueTensorData(TfLiteOpaqueContextGetOpaqueTensor(context, scale->temporary));
  size_t bytes = TfLiteOpaqueTensorByteSize(input);
  OK(TfLiteOpaqueTensorCopyToBuffer(input, values, bytes));
  TF_LITE_OPAQUE_ENSURE(context, values[0] >= 0);
  for (int i = 0; i < length(input); i++) values[i] *= scale->factor;
  return TfLiteOpaqueTensorCopyFromBuffer(TfLiteOpaqueNodeGetOutput(context, node, 0), values, bytes);
}

static TfLiteOperator *new_scale(int version, void *user_data) {
  TfLiteOperator *scale = TfLiteOperatorCreate(kTfLiteBuiltinCustom, "Scale", version, user_data);
  TfLiteOperatorSetInit(scale, scale_init);
  TfLiteOperatorSetFree(scale, scale_free);
  TfLiteOperatorSetPrepare(scale, scale_prepare);
  TfLiteOperatorSetInvoke(scale, scale_invoke);
  TfLiteOperatorSetInplaceOperator(scale, kTfLiteInplaceOpNone);
  return scale;
}

static TfLiteInterpreter *open_with(const char *model, TfLiteOperator *op) {
  TfLiteInterpreterOptions *options = new_options();
  TfLiteInterpreterOptionsAddOperator(options, op);
  return open_model(model, options);
}

static void a_custom_operator_runs_and_reports_its_failures(void) {
  TfLiteOperator *scale = new_scale(1, NULL);
  TfLiteInterpreter *interpreter = open_with("custom", scale);
  feed(interpreter, FLOATS(-1));
  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError);
  CHECK(was_reported("values[0] >= 0") && was_reported("Scale"));
  OK(TfLiteInterpreterResizeInputTensor(interpreter, 0, (int[]){5}, 1));
  CHECK(TfLiteInterpreterAllocateTensors(interpreter) == kTfLiteError);
  CHECK(was_reported("5 values, over the limit of 4.0"));
  feed(interpreter, FLOATS(1, 2, 3));
  CHECK(gives(interpreter, FLOATS(-3, -6, -9)));
  TfLiteInterpreterDelete(interpreter);
  TfLiteOperatorDelete(scale);
}

typedef struct {
  int inits, frees, prepares, invokes;
} Calls;

static void *counted_init(void *calls, TfLiteOpaqueContext *context, const char *buffer, size_t size) {
  ((Calls *)calls)->inits++;
  return scale_init(context, buffer, size);
}

static void counted_free(void *calls, TfLiteOpaqueContext *context, void *scale) {
  ((Calls *)calls)->frees++;
  scale_free(context, scale);
}

static TfLiteStatus counted_prepare(void *calls, TfLiteOpaqueContext *context, TfLiteOpaqueNode *node) {
  ((Calls *)calls)->prepares++;
  return scale_prepare(context, node);
}

static TfLiteStatus counted_invoke(void *calls, TfLiteOpaqueContext *context, TfLiteOpaqueNode *node) {
  ((Calls *)calls)->invokes++;
  return scale_invoke(context, node);
}

static void callbacks_with_user_data_win(void) {
  Calls calls = {0};
  TfLiteOperator *scale = new_scale(1, &calls);
  OK(TfLiteOperatorSetInitWithData(scale, counted_init));
  OK(TfLiteOperatorSetFreeWithData(scale, counted_free));
  OK(TfLiteOperatorSetPrepareWithData(scale, counted_prepare));
  OK(TfLiteOperatorSetInvokeWithData(scale, counted_invoke));
  CHECK(TfLiteOperatorGetUserData(scale) == &calls && strcmp(TfLiteOperatorGetCustomName(scale), "Scale") == 0);

  TfLiteInterpreter *interpreter = open_with("custom", scale);
  CHECK(calls.inits == 1 && calls.prepares == 0);
  feed(interpreter, FLOATS(1, 2));
  CHECK(gives(interpreter, FLOATS(-3, -6)) && gives(interpreter, FLOATS(-3, -6)));
  TfLiteInterpreterDelete(interpreter);
  CHECK(calls.inits == 1 && calls.prepares == 1 && calls.invokes == 2 && calls.frees == 1);
  TfLiteOperatorDelete(scale);
}

static TfLiteStatus make_dynamic(TfLiteOpaqueContext *context, TfLiteOpaqueNode *node) {
  TfLiteOpaqueTensorSetAllocationTypeToDynamic(TfLiteOpaqueNodeGetOutput(context, node, 0));
  return kTfLiteOk;
}

// Gives as many ones as its input says.
static TfLiteStatus repeat(TfLiteOpaqueContext *context, TfLiteOpaqueNode *node) {
  int count = (int)*(float *)TfLiteOpaqueTensorData(TfLiteOpaqueNodeGetInput(context, node, 0));
  TfLiteOpaqueTensor *output = TfLiteOpaqueNodeGetOutput(context, node, 0);
  OK(set_length(context, output, count));
  float *values = TfLiteOpaqueTensorData(output);
  for (int i = 0; values && i < count; i++) values[i] = 1;
  return kTfLiteOk;
}

static void only_a_dynamic_output_may_be_resized_in_a_run(void) {
  TfLiteOperator *op = TfLiteOperatorCreate(kTfLiteBuiltinCustom, "Scale", 1, NULL);
  TfLiteOperatorSetInvoke(op, repeat);
  TfLiteInterpreter *fixed = open_with("custom", op);
  feed(fixed, FLOATS(3));
  CHECK(TfLiteInterpreterInvoke(fixed) == kTfLiteError && was_reported("did not make dynamic"));
  TfLiteInterpreterDelete(fixed);

  TfLiteOperatorSetPrepare(op, make_dynamic);
  TfLiteInterpreter *dynamic = open_with("custom", op);
  feed(dynamic, FLOATS(3));
  CHECK(gives(dynamic, FLOATS(-1, -1, -1)));
  feed(dynamic, FLOATS(2));
  CHECK(gives(dynamic, FLOATS(-1, -1)));
  TfLiteInterpreterDelete(dynamic);
  TfLiteOperatorDelete(op);
}

static void *refuse(TfLiteOpaqueContext *context, const char *buffer, size_t size) {
  (void)context, (void)buffer, (void)size;
  return TfLiteKernelInitFailed();
}

static void a_missing_kernel_fails_allocation_and_a_failed_init_creation(void) {
  TfLiteOperator *newer = new_scale(2, NULL), *failing = new_scale(1, NULL);
  TfLiteInterpreter *interpreter = open_with("custom", newer);
  CHECK(TfLiteInterpreterAllocateTensors(interpreter) == kTfLiteUnresolvedOps && was_reported("AddOperator"));
  TfLiteInterpreterDelete(interpreter);

  TfLiteOperatorSetInit(failing, refuse);
  CHECK(!open_with("custom", failing) && was_reported("`init` of Scale"));
  TfLiteOperatorDelete(newer);
  TfLiteOperatorDelete(failing);
}

static TfLiteStatus find_options_in_file(TfLiteOpaqueContext *context, TfLiteOpaqueNode *node) {
  int file;
  int64_t offset, size;
  char factor;
  OK(TfLiteOpaqueContextGetNodeInitDataMmapInfo(context, node, &file, &offset, &size));
  CHECK(size == 1 && pread(file, &factor, 1, offset) == 1 && factor == 3);
  return scale_prepare(context, node);
}

static TfLiteStatus copy(TfLiteOpaqueContext *context, TfLiteOpaqueNode *node) {
  const TfLiteOpaqueTensor *input = TfLiteOpaqueNodeGetInput(context, node, 0);
  return TfLiteOpaqueTensorCopyFromBuffer(TfLiteOpaqueNodeGetOutput(context, node, 0), TfLiteOpaqueTensorData(input),
                                          TfLiteOpaqueTensorByteSize(input));
}

static const TfLiteOperator *find_builtin(void *operators, int op, int version) {
  return op == kTfLiteBuiltinNeg && version == 1 ? ((TfLiteOperator **)operators)[0] : NULL;
}

static const TfLiteOperator *find_custom(void *operators, const char *name, int version) {
  return strcmp(name, "Scale") == 0 && version == 1 ? ((TfLiteOperator **)operators)[1] : NULL;
}

static void a_resolver_supplies_every_operator(void) {
  TfLiteOperator *operators[] = {TfLiteOperatorCreate(kTfLiteBuiltinNeg, NULL, 1, NULL), new_scale(1, NULL)};
  TfLiteOperatorSetInvoke(operators[0], copy);
  TfLiteOperatorSetPrepare(operators[1], find_options_in_file);
  TfLiteInterpreterOptions *options = new_options();
  TfLiteInterpreterOptionsSetOpResolverExternal(options, find_builtin, find_custom, operators);
  CHECK(!open_model("chain", TfLiteInterpreterOptionsCopy(options)) && was_reported("'ADD' version '1'"));

  TfLiteInterpreter *interpreter = open_model("custom", options);
  feed(interpreter, FLOATS(2));
  CHECK(gives(interpreter, FLOATS(6)));
  TfLiteInterpreterDelete(interpreter);
  TfLiteOperatorDelete(operators[0]);
  TfLiteOperatorDelete(operators[1]);
}

void test_operators(void) {
  RUN(a_custom_operator_runs_and_reports_its_failures);
  RUN(callbacks_with_user_data_win);
  RUN(only_a_dynamic_output_may_be_resized_in_a_run);
  RUN(a_missing_kernel_fails_allocation_and_a_failed_init_creation);
  RUN(a_resolver_supplies_every_operator);
}
