// A backend that adds two floats on a thread of its own.

#include <pthread.h>

#include "support.h"

typedef struct {
  // By handle.
  float *buffers[4];
  size_t alignment;
  bool is_prepared;
  int finished;
} Backend;

typedef struct {
  pthread_t thread;
  float *a, *b, *sum;
} Job;

static Backend *backend_of(const TfLiteAsyncKernel *kernel) { return TfLiteAsyncKernelGetKernelData(kernel); }

static void buffer_types(const TfLiteAsyncKernel *kernel, TfLiteIoType io, const char *const **types, size_t *count) {
  static const char *const names[] = {"floats"};
  CHECK(kernel && io == kTfLiteIoTypeInput);
  *types = names, *count = 1;
}

static void sync_types(const TfLiteAsyncKernel *kernel, TfLiteIoType io, const char *const **types, size_t *count) {
  static const char *const names[] = {kTfLiteSyncTypeNoSyncObj};
  CHECK(kernel && io == kTfLiteIoTypeOutput);
  *types = names, *count = 1;
}

static bool reconcile(const TfLiteAsyncKernel *kernel, const TfLiteOpaqueContext *context, const TfLiteOpaqueNode *node,
                      int tensor, const TfLiteAttributeMap *wanted, TfLiteAttributeMap *merged,
                      TfLiteAttributeMap *conflict) {
  CHECK(kernel && context && !conflict && tensor == TfLiteOpaqueNodeGetOutputTensorIndex(node, 0));
  TfLiteAttributeMapCopy(wanted, merged);
  return TfLiteAttributeMapSetSizeTBufferAttr(merged, kTfLiteBufferAttrKeyAlignment, 4);
}

static TfLiteStatus set_attributes(TfLiteAsyncKernel *kernel, TfLiteOpaqueContext *context, TfLiteOpaqueNode *node,
                                   int tensor, const TfLiteAttributeMap *attrs) {
  CHECK(context && node && tensor == 2);
  CHECK(TfLiteAttributeMapGetSizeTBufferAttr(attrs, kTfLiteBufferAttrKeyAlignment, &backend_of(kernel)->alignment));
  return kTfLiteOk;
}

static TfLiteStatus prepare(TfLiteAsyncKernel *kernel, TfLiteOpaqueContext *context, TfLiteOpaqueNode *node) {
  backend_of(kernel)->is_prepared = context && node;
  return kTfLiteOk;
}

static TfLiteStatus register_pool(TfLiteAsyncKernel *kernel, TfLiteOpaqueContext *context, TfLiteIoType io,
                                  const TfLiteBackendBuffer *buffer, const TfLiteAttributeMap *attrs,
                                  TfLiteBufferHandle handle) {
  const char *type;
  CHECK(context && io == kTfLiteIoTypeInput);
  CHECK(TfLiteAttributeMapGetStringBufferAttr(attrs, kTfLiteBufferAttrKeyResourceTypeName, &type));
  backend_of(kernel)->buffers[handle] = TfLiteBackendBufferGetPtr(buffer);
  return strcmp(type, "floats") == 0 ? kTfLiteOk : kTfLiteError;
}

static TfLiteStatus register_slice(TfLiteAsyncKernel *kernel, TfLiteOpaqueContext *context, TfLiteBufferHandle pool,
                                   const TfLiteAttributeMap *attrs, TfLiteBufferHandle handle) {
  size_t offset;
  CHECK(context && TfLiteAttributeMapGetSizeTBufferAttr(attrs, kTfLiteBufferAttrKeyOffset, &offset));
  backend_of(kernel)->buffers[handle] = backend_of(kernel)->buffers[pool] + offset / sizeof(float);
  return kTfLiteOk;
}

static TfLiteStatus unregister(TfLiteAsyncKernel *kernel, TfLiteOpaqueContext *context, TfLiteBufferHandle handle) {
  CHECK(context);
  backend_of(kernel)->buffers[handle] = NULL;
  return kTfLiteOk;
}

static void *work(void *data) {
  Job *job = data;
  *job->sum = *job->a + *job->b;
  return NULL;
}

static TfLiteStatus start(TfLiteAsyncKernel *kernel, TfLiteOpaqueContext *context, TfLiteOpaqueNode *node,
                          TfLiteExecutionTask *task) {
  CHECK(context && TfLiteOpaqueNodeNumberOfInputs(node) == 2);
  float **buffers = backend_of(kernel)->buffers;
  Job *job = malloc(sizeof *job);
  job->a = buffers[TfLiteExecutionTaskGetBufferByIndex(task, 0)];
  job->b = buffers[TfLiteExecutionTaskGetBufferByIndex(task, 1)];
  job->sum = buffers[TfLiteExecutionTaskGetBufferByName(task, kTfLiteIoTypeOutput, "result")];
  TfLiteExecutionTaskSetDelegateExecutionData(task, kernel, job);
  return pthread_create(&job->thread, NULL, work, job) ? kTfLiteError : kTfLiteOk;
}

static TfLiteStatus await(TfLiteAsyncKernel *kernel, TfLiteOpaqueContext *context, TfLiteExecutionTask *task) {
  Job *job = TfLiteExecutionTaskGetDelegateExecutionData(task, kernel);
  CHECK(context && pthread_join(job->thread, NULL) == 0);
  TfLiteStatus status = *job->sum < 0 ? kTfLiteDelegateError : kTfLiteOk;
  free(job);
  return status;
}

static TfLiteStatus finish(TfLiteAsyncKernel *kernel, TfLiteOpaqueContext *context, TfLiteExecutionTask *task) {
  backend_of(kernel)->finished += context && task;
  return kTfLiteOk;
}

static TfLiteAsyncKernel *new_kernel(Backend *backend) {
  TfLiteAsyncKernel *kernel = TfLiteAsyncKernelCreate(backend);
  TfLiteAsyncKernelSetSupportedBufferTypes(kernel, buffer_types);
  TfLiteAsyncKernelSetSupportedSynchronizations(kernel, sync_types);
  TfLiteAsyncKernelSetReconcileRestrictions(kernel, reconcile);
  TfLiteAsyncKernelSetSetAttributes(kernel, set_attributes);
  TfLiteAsyncKernelSetPrepare(kernel, prepare);
  TfLiteAsyncKernelSetRegisterBuffer(kernel, register_pool);
  TfLiteAsyncKernelSetRegisterBufferSlice(kernel, register_slice);
  TfLiteAsyncKernelSetUnregisterBuffer(kernel, unregister);
  TfLiteAsyncKernelSetEval(kernel, start);
  TfLiteAsyncKernelSetWait(kernel, await);
  TfLiteAsyncKernelSetFinish(kernel, finish);
  return kernel;
}

static TfLiteAsyncKernel *give_kernel(void *kernel, TfLiteOpaqueContext *context, TfLiteOpaqueNode *node) {
  CHECK(context && node);
  return kernel;
}

static TfLiteStatus claim_all(TfLiteOpaqueContext *context, TfLiteOpaqueDelegate *delegate, void *kernel) {
  TfLiteOperator *op = TfLiteOperatorCreate(kTfLiteBuiltinDelegate, "threaded", 1, kernel);
  OK(TfLiteOperatorSetAsyncKernelWithData(op, give_kernel));
  TfLiteIntArray *plan;
  OK(TfLiteOpaqueContextGetExecutionPlan(context, &plan));
  return TfLiteOpaqueContextReplaceNodeSubsetsWithDelegateKernels(context, op, plan, delegate);
}

// Agrees on attributes, and registers the three floats of `memory` as a pool and two slices of it.
static void set_up(TfLiteAsyncSignatureRunner *runner, float *memory, TfLiteBufferHandle handles[3]) {
  const char *const *types;
  size_t count;
  OK(TfLiteAsyncSignatureRunnerGetSupportedSynchronizationTypes(runner, kTfLiteIoTypeOutput, &types, &count));
  CHECK(count == 1 && strcmp(types[0], "no_sync_obj") == 0);
  OK(TfLiteAsyncSignatureRunnerGetSupportedBufferTypes(runner, kTfLiteIoTypeInput, &types, &count));
  TfLiteAttributeMap *attrs = TfLiteAttributeMapCreate(kTfLiteAttrMapTypeBuffer);
  CHECK(TfLiteAttributeMapSetStringBufferAttr(attrs, kTfLiteBufferAttrKeyResourceTypeName, types[0]));
  CHECK(!TfLiteAttributeMapGetSizeTBufferAttr(attrs, kTfLiteBufferAttrKeyResourceTypeName, &count));
  CHECK(!TfLiteAttributeMapSetStringSyncAttr(attrs, kTfLiteSynchronizationAttrKeyObjectTypeName, "fence"));
  CHECK(TfLiteAsyncSignatureRunnerReconcileRestrictions(runner, kTfLiteIoTypeOutput, "result", attrs, attrs, NULL));
  OK(TfLiteAsyncSignatureRunnerSetAttributes(runner, kTfLiteIoTypeOutput, "result", attrs));
  OK(TfLiteAsyncSignatureRunnerPrepareBackends(runner));

  TfLiteBackendBuffer *pool = TfLiteBackendBufferCreate();
  TfLiteBackendBufferSetPtr(pool, memory);
  OK(TfLiteAsyncSignatureRunnerRegisterBuffer(runner, kTfLiteIoTypeInput, pool, attrs, &handles[0]));
  for (int i = 1; i < 3; i++) {
    CHECK(TfLiteAttributeMapSetSizeTBufferAttr(attrs, kTfLiteBufferAttrKeyOffset, i * sizeof(float)));
    OK(TfLiteAsyncSignatureRunnerRegisterBufferSlice(runner, handles[0], attrs, &handles[i]));
  }
  TfLiteBackendBufferDelete(pool);
  TfLiteAttributeMapDelete(attrs);
}

static void a_task_runs_on_a_delegates_thread_and_can_be_used_again(void) {
  Backend backend = {0};
  TfLiteAsyncKernel *kernel = new_kernel(&backend);
  TfLiteOpaqueDelegate *delegate =
      TfLiteOpaqueDelegateCreate(&(TfLiteOpaqueDelegateBuilder){.data = kernel, .Prepare = claim_all});
  TfLiteInterpreter *interpreter = open_model("sum", new_options());
  OK(TfLiteInterpreterModifyGraphWithDelegate(interpreter, delegate));
  TfLiteAsyncSignatureRunner *runner = TfLiteInterpreterGetAsyncSignatureRunner(interpreter, NULL);
  CHECK(TfLiteAsyncSignatureRunnerGetInputCount(runner) == 2);
  CHECK(TfLiteAsyncSignatureRunnerGetOutputTensor(runner, "result") == TfLiteAsyncSignatureRunnerGetTensor(runner, 2));
  float memory[] = {2, 3, 0};
  TfLiteBufferHandle handles[3];
  set_up(runner, memory, handles);
  CHECK(backend.is_prepared && backend.alignment == 4);

  TfLiteExecutionTask *task = TfLiteAsyncSignatureRunnerCreateTask(runner);
  TfLiteSynchronization *sync = TfLiteSynchronizationCreate();
  OK(TfLiteExecutionTaskSetBuffer(task, kTfLiteIoTypeInput, "a", handles[0]));
  OK(TfLiteExecutionTaskSetBuffer(task, kTfLiteIoTypeInput, "b", handles[1]));
  OK(TfLiteExecutionTaskSetBufferByIndex(task, TfLiteAsyncSignatureRunnerOutputTensorIndices(runner)[0], handles[2]));
  OK(TfLiteExecutionTaskSetSync(task, kTfLiteIoTypeOutput, "result", sync));
  CHECK(TfLiteExecutionTaskGetSyncByIndex(task, 2) == sync && !TfLiteExecutionTaskGetSyncByIndex(task, 0));
  OK(TfLiteAsyncSignatureRunnerInvokeAsync(runner, task));
  CHECK(TfLiteAsyncSignatureRunnerInvokeAsync(runner, task) == kTfLiteError && was_reported("running already"));
  OK(TfLiteAsyncSignatureRunnerWait(runner, task));
  CHECK(memory[2] == 5);

  memory[0] = -7;
  OK(TfLiteAsyncSignatureRunnerInvokeAsync(runner, task));
  for (int i = 0; i < 2; i++) CHECK(TfLiteAsyncSignatureRunnerWait(runner, task) == kTfLiteDelegateError);
  OK(TfLiteAsyncSignatureRunnerFinish(runner, task));
  OK(TfLiteAsyncSignatureRunnerUnregisterBuffer(runner, handles[2]));
  CHECK(backend.finished == 1 && !backend.buffers[handles[2]]);
  TfLiteSynchronizationDelete(sync);
  TfLiteAsyncSignatureRunnerDelete(runner);
  TfLiteInterpreterDelete(interpreter);
  TfLiteOpaqueDelegateDelete(delegate);
  TfLiteAsyncKernelDelete(kernel);
}

static TfLiteAsyncKernel *only_kernel;

static TfLiteAsyncKernel *give_only_kernel(TfLiteOpaqueContext *context, TfLiteOpaqueNode *node) {
  return give_kernel(only_kernel, context, node);
}

static TfLiteStatus prepare_backends(const char *model, TfLiteOperator *op) {
  TfLiteInterpreterOptions *options = new_options();
  TfLiteInterpreterOptionsAddOperator(options, op);
  TfLiteInterpreter *interpreter = open_model(model, options);
  TfLiteAsyncSignatureRunner *runner = TfLiteInterpreterGetAsyncSignatureRunner(interpreter, NULL);
  TfLiteStatus status = TfLiteAsyncSignatureRunnerPrepareBackends(runner);
  TfLiteAsyncSignatureRunnerDelete(runner);
  TfLiteInterpreterDelete(interpreter);
  return status;
}

static void the_model_must_be_one_node_with_an_asynchronous_kernel(void) {
  Backend backend = {0};
  only_kernel = new_kernel(&backend);
  TfLiteOperator *add = TfLiteOperatorCreate(kTfLiteBuiltinAdd, NULL, 1, NULL);
  CHECK(prepare_backends("sum", add) == kTfLiteError && was_reported("no asynchronous kernel"));
  TfLiteOperatorSetAsyncKernel(add, give_only_kernel);
  CHECK(prepare_backends("chain", add) == kTfLiteError && was_reported("all the nodes"));
  CHECK(prepare_backends("sum", add) == kTfLiteOk && backend.is_prepared);
  TfLiteOperatorDelete(add);
  TfLiteAsyncKernelDelete(only_kernel);
}

void test_asynchronous_runs(void) {
  RUN(a_task_runs_on_a_delegates_thread_and_can_be_used_again);
  RUN(the_model_must_be_one_node_with_an_asynchronous_kernel);
}
