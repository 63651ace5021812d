// An opaque delegate that runs ADD, on the model `relu(-(x + x) + 10)`.

#include "support.h"

enum { X, TWICE, NEGATED, TEN, Y, TENSORS };

typedef struct {
  TfLiteOpaqueDelegate *delegate;
  // A buffer handle is an index of these.
  float buffers[TENSORS][8];
  bool refuses, is_broken;
  int offers, runs, copies, freed_buffers;
} Device;

static void *kernel_init(TfLiteOpaqueContext *context, const char *buffer, size_t size) {
  const TfLiteOpaqueDelegateParams *params = (const void *)buffer;
  CHECK(size == 0 && params->nodes_to_replace->size == 1 && params->output_tensors->size == 1);
  CHECK(params->delegate_data == TfLiteOpaqueDelegateGetData(params->delegate));
  TfLiteOpaqueNode **add = malloc(sizeof *add);
  TfLiteOperator *op;
  OK(TfLiteOpaqueContextGetNodeAndRegistration(context, params->nodes_to_replace->data[0], add, &op));
  return add;
}

static void kernel_free(TfLiteOpaqueContext *context, void *add) {
  (void)context;
  free(add);
}

static float element(Device *device, const TfLiteOpaqueTensor *opaque, int i) {
  const TfLiteTensor *tensor = (const TfLiteTensor *)opaque;
  return (tensor->data_is_stale ? device->buffers[tensor->buffer_handle] : tensor->data.f)[i % length(opaque)];
}

// It has no `prepare`, so it relies on the shapes having been propagated.
static TfLiteStatus kernel_invoke(void *data, TfLiteOpaqueContext *context, TfLiteOpaqueNode *node) {
  Device *device = data;
  if (device->is_broken) return kTfLiteError;
  const TfLiteOpaqueNode *add = *(TfLiteOpaqueNode **)TfLiteOpaqueNodeGetUserData(node);
  const TfLiteAddParams *params = TfLiteOpaqueNodeGetBuiltinData(add);
  TfLiteTensor *sum = (TfLiteTensor *)TfLiteOpaqueNodeGetOutput(context, add, 0);
  sum->data_is_stale = sum->buffer_handle != kTfLiteNullBufferHandle;
  for (int i = 0; i < sum->dims->data[0]; i++) {
    float value = element(device, TfLiteOpaqueNodeGetInput(context, add, 0), i) +
                  element(device, TfLiteOpaqueNodeGetInput(context, add, 1), i);
    if (params->activation == kTfLiteActRelu && value < 0) value = 0;
    (sum->data_is_stale ? device->buffers[sum->buffer_handle] : sum->data.f)[i] = value;
  }
  device->runs++;
  return kTfLiteOk;
}

static TfLiteStatus claim_additions(TfLiteOpaqueContext *context, TfLiteOpaqueDelegate *delegate, void *data) {
  Device *device = data;
  device->offers++;
  TfLiteIntArray *plan;
  OK(TfLiteOpaqueContextGetExecutionPlan(context, &plan));
  TfLiteIntArray *claimed = TfLiteIntArrayCreate(plan->size);
  claimed->size = 0;
  for (int i = 0; i < plan->size; i++) {
    TfLiteOpaqueNode *node;
    TfLiteOperator *op;
    OK(TfLiteOpaqueContextGetNodeAndRegistration(context, plan->data[i], &node, &op));
    if (TfLiteOperatorGetBuiltInCode(op) == kTfLiteBuiltinAdd) claimed->data[claimed->size++] = plan->data[i];
  }
  TfLiteOperator *kernel = TfLiteOperatorCreate(kTfLiteBuiltinDelegate, "adder", 1, device);
  TfLiteOperatorSetInit(kernel, kernel_init);
  TfLiteOperatorSetFree(kernel, kernel_free);
  OK(TfLiteOperatorSetInvokeWithData(kernel, kernel_invoke));
  OK(TfLiteOpaqueContextReplaceNodeSubsetsWithDelegateKernels(context, kernel, claimed, delegate));
  TfLiteIntArrayFree(claimed);
  return device->refuses ? kTfLiteError : kTfLiteOk;
}

static TfLiteStatus copy_back(TfLiteOpaqueContext *context, TfLiteOpaqueDelegate *delegate, void *data,
                              TfLiteBufferHandle handle, TfLiteOpaqueTensor *tensor) {
  Device *device = data;
  CHECK(context && delegate == device->delegate);
  device->copies++;
  return TfLiteOpaqueTensorCopyFromBuffer(tensor, device->buffers[handle], TfLiteOpaqueTensorByteSize(tensor));
}

static void free_buffer(TfLiteOpaqueContext *context, TfLiteOpaqueDelegate *delegate, void *data,
                        TfLiteBufferHandle *handle) {
  (void)context, (void)delegate;
  ((Device *)data)->freed_buffers++;
  *handle = kTfLiteNullBufferHandle;
}

static TfLiteInterpreterOptions *options_for(Device *device) {
  device->delegate = TfLiteOpaqueDelegateCreate(&(TfLiteOpaqueDelegateBuilder){
      .data = device, .Prepare = claim_additions, .CopyFromBufferHandle = copy_back, .FreeBufferHandle = free_buffer});
  TfLiteInterpreterOptions *options = new_options();
  TfLiteInterpreterOptionsAddDelegate(options, device->delegate);
  return options;
}

static void close_both(TfLiteInterpreter *interpreter, Device *device) {
  TfLiteInterpreterDelete(interpreter);
  TfLiteOpaqueDelegateDelete(device->delegate);
}

static void a_delegate_runs_its_subsets_and_is_applied_again_after_a_resize(void) {
  Device device = {0};
  TfLiteInterpreter *interpreter = open_model("chain", options_for(&device));
  *TfLiteInterpreterGetInputTensor(interpreter, 0)->data.f = 1;
  CHECK(gives(interpreter, FLOATS(8)) && device.offers == 1 && device.runs == 2);
  feed(interpreter, FLOATS(1, 2, 7));
  CHECK(gives(interpreter, FLOATS(8, 6, 0)) && device.offers == 2 && device.runs == 4);
  close_both(interpreter, &device);
}

static void buffers_are_copied_back_only_for_readers_on_the_host(void) {
  Device device = {.buffers = {[X] = {3, 4}}};
  TfLiteInterpreter *interpreter = open_model("chain", options_for(&device));
  feed(interpreter, FLOATS(0, 0));
  for (const int *tensor = (int[]){X, TWICE, Y, Y, -1}; *tensor >= 0; tensor++) {
    TfLiteTensor *target = TfLiteInterpreterGetTensor(interpreter, *tensor);
    OK(TfLiteInterpreterSetBufferHandle(interpreter, target, *tensor, device.delegate));
  }
  TfLiteBufferHandle handle;
  TfLiteOpaqueDelegate *owner;
  OK(TfLiteInterpreterGetBufferHandle(interpreter, Y, &handle, &owner));
  CHECK(handle == Y && owner == device.delegate && device.freed_buffers == 1);

  TfLiteInterpreterGetTensor(interpreter, X)->data_is_stale = true;
  CHECK(gives(interpreter, FLOATS(4, 2)) && device.copies == 2);

  device.buffers[X][0] = 1;
  TfLiteSetAllowBufferHandleOutput(interpreter, true);
  OK(TfLiteInterpreterInvoke(interpreter));
  CHECK(device.copies == 3 && device.buffers[Y][0] == 8);
  OK(TfLiteInterpreterEnsureTensorDataIsReadable(interpreter, Y));
  CHECK(device.copies == 4 && holds(TfLiteInterpreterGetTensor(interpreter, Y), FLOATS(8, 2)));
  close_both(interpreter, &device);
  CHECK(device.freed_buffers == 4);
}

static void a_delegate_that_fails_takes_the_others_with_it(void) {
  Device good = {0}, bad = {.refuses = true};
  CHECK(!open_model("chain", options_for(&bad)) && was_reported("`Prepare` failed"));
  TfLiteInterpreter *interpreter = open_model("chain", options_for(&good));
  feed(interpreter, FLOATS(1, 2));
  CHECK(TfLiteInterpreterModifyGraphWithDelegate(interpreter, bad.delegate) == kTfLiteDelegateError);
  CHECK(gives(interpreter, FLOATS(8, 6)) && good.runs == 0);
  OK(TfLiteInterpreterModifyGraphWithDelegate(interpreter, good.delegate));
  CHECK(gives(interpreter, FLOATS(8, 6)) && good.runs == 2);
  close_both(interpreter, &good);
  TfLiteOpaqueDelegateDelete(bad.delegate);
}

static void a_failed_run_falls_back_on_the_cpu_if_asked(void) {
  Device device = {.is_broken = true};
  TfLiteInterpreterOptions *options = options_for(&device);
  TfLiteInterpreter *strict = open_model("chain", TfLiteInterpreterOptionsCopy(options));
  CHECK(TfLiteInterpreterInvoke(strict) == kTfLiteError && was_reported("adder"));
  TfLiteInterpreterDelete(strict);

  TfLiteInterpreterOptionsSetEnableDelegateFallback(options, true);
  TfLiteInterpreter *interpreter = open_model("chain", options);
  feed(interpreter, FLOATS(1, 2));
  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteDelegateError);
  CHECK(holds(TfLiteInterpreterGetOutputTensor(interpreter, 0), FLOATS(8, 6)) && gives(interpreter, FLOATS(8, 6)));
  close_both(interpreter, &device);
}

static void a_delegate_for_static_shapes_is_refused_dynamic_ones(void) {
  Device device = {0};
  TfLiteInterpreterOptionsDelete(options_for(&device));
  TfLiteInterpreter *interpreter = open_model("dynamic", new_options());
  CHECK(TfLiteInterpreterModifyGraphWithDelegate(interpreter, device.delegate) == kTfLiteApplicationError);
  OK(TfLiteInterpreterAllocateTensors(interpreter));
  OK(TfLiteInterpreterInvoke(interpreter));
  close_both(interpreter, &device);
}

static TfLiteOpaqueNode *node_at(TfLiteOpaqueContext *context, int index) {
  TfLiteOpaqueNode *node;
  TfLiteOperator *op;
  OK(TfLiteOpaqueContextGetNodeAndRegistration(context, index, &node, &op));
  return node;
}

static void look_at_convolution(TfLiteOpaqueContext *context) {
  const TfLiteConvParams *conv = TfLiteOpaqueNodeGetBuiltinData(node_at(context, 0));
  CHECK(conv->padding == kTfLitePaddingValid && conv->stride_width == 2 && conv->stride_height == 1);
  CHECK(conv->dilation_width_factor == 1 && conv->activation == kTfLiteActNone);
  const TfLiteReshapeParams *reshape = TfLiteOpaqueNodeGetBuiltinData(node_at(context, 1));
  CHECK(reshape->num_dimensions == 2 && reshape->shape[1] == 2);
  const int *inputs;
  int count;
  OK(TfLiteOpaqueNodeInputs(node_at(context, 0), &inputs, &count));
  CHECK(count == 3 && inputs[1] == 1 && inputs[2] == kTfLiteOptionalTensor);
}

static void look_at_chain(TfLiteOpaqueContext *context) {
  const char *origin;
  size_t size;
  OK(TfLiteOpaqueContextGetMetadata(context, "origin", &origin, &size));
  CHECK(size == 4 && memcmp(origin, "test", 4) == 0 && strcmp(TfLiteOpaqueContextGetName(context), "main") == 0);
  CHECK(TfLiteOpaqueContextGetMetadata(context, "other", &origin, &size) == kTfLiteError);
  CHECK(TfLiteOpaqueContextGetNumNodes(context) == 3 && TfLiteOpaqueContextGetNumTensors(context) == TENSORS);
  CHECK(!TfLiteOpaqueNodeGetBuiltinData(node_at(context, 1)));
  CHECK(TfLiteOpaqueTensorGetDataKnownStep(TfLiteOpaqueContextGetOpaqueTensor(context, TEN)) == kTfLiteRunStepInit);
  int32_t dim;
  OK(TfLiteOpaqueTensorGetDimSignature(TfLiteOpaqueContextGetOpaqueTensor(context, X), 0, &dim));
  CHECK(dim == -1);
}

// It skips both other subgraphs, so it is called just once.
static void look_at_loop(TfLiteOpaqueContext *context) {
  const TfLiteWhileParams *loop = TfLiteOpaqueNodeGetBuiltinData(node_at(context, 0));
  TfLiteOpaqueContext *condition;
  OK(TfLiteOpaqueContextAcquireSubgraphContext(context, loop->cond_subgraph_index, &condition));
  CHECK(TfLiteOpaqueContextGetNumNodes(condition) == 0);
  OK(TfLiteOpaqueContextReleaseSubgraphContext(context, loop->cond_subgraph_index));
  OK(TfLiteOpaqueContextMarkSubgraphAsDelegationSkippable(context, loop->cond_subgraph_index));
  OK(TfLiteOpaqueContextMarkSubgraphAsDelegationSkippable(context, loop->body_subgraph_index));
}

typedef struct {
  const char *model;
  void (*look)(TfLiteOpaqueContext *);
  int calls;
} Visit;

static TfLiteStatus visit(TfLiteOpaqueContext *context, TfLiteOpaqueDelegate *delegate, void *data) {
  (void)delegate;
  ((Visit *)data)->look(context);
  ((Visit *)data)->calls++;
  return kTfLiteOk;
}

static void a_delegate_sees_the_graph_as_the_file_has_it(void) {
  Visit visits[] = {{"quantized", look_at_convolution, 0}, {"chain", look_at_chain, 0}, {"loop", look_at_loop, 0}};
  for (Visit *it = visits; it < visits + 3; it++) {
    TfLiteOpaqueDelegate *delegate = TfLiteOpaqueDelegateCreate(
        &(TfLiteOpaqueDelegateBuilder){.data = it, .Prepare = visit, .flags = kTfLiteDelegateFlagsAllowDynamicTensors});
    TfLiteInterpreter *interpreter = open_model(it->model, new_options());
    OK(TfLiteInterpreterModifyGraphWithDelegate(interpreter, delegate));
    CHECK(it->calls == 1);
    TfLiteInterpreterDelete(interpreter);
    TfLiteOpaqueDelegateDelete(delegate);
  }
}

void test_delegates(void) {
  RUN(a_delegate_runs_its_subsets_and_is_applied_again_after_a_resize);
  RUN(buffers_are_copied_back_only_for_readers_on_the_host);
  RUN(a_delegate_that_fails_takes_the_others_with_it);
  RUN(a_failed_run_falls_back_on_the_cpu_if_asked);
  RUN(a_delegate_for_static_shapes_is_refused_dynamic_ones);
  RUN(a_delegate_sees_the_graph_as_the_file_has_it);
}
