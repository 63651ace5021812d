// A classic delegate plug-in that needs no symbol from its host. It takes NEG, and the custom operator `Mystery` as the
// same, and adds its option `bias` to each result so that tests can tell who computed it.
//
// With the option `fail` as `create`, `claim`, `prepare` or `invoke`, it fails there.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rulite.h"

typedef struct {
  TfLiteDelegate delegate;
  TfLiteExternalContext external;
  float bias;
  char fails_at[16];
} Negator;

typedef struct {
  Negator *negator;
  int input, output;
} Kernel;

static int alive;

// How many delegates and kernels there are.
int negator_alive(void) { return alive; }

static bool fails(TfLiteContext *context, const Negator *negator, const char *step) {
  if (strcmp(negator->fails_at, step) != 0) return false;
  context->ReportError(context, "told to fail in %s, with code %d", step, 42);
  return true;
}

static TfLiteIntArray *new_array(int size, const int *values) {
  TfLiteIntArray *array = malloc(sizeof *array + size * sizeof(int));
  array->size = size;
  memcpy(array->data, values, size * sizeof(int));
  return array;
}

static void *init(TfLiteContext *context, const char *buffer, size_t length) {
  (void)length;
  const TfLiteDelegateParams *params = (const TfLiteDelegateParams *)buffer;
  TfLiteNode *node;
  TfLiteRegistration *registration;
  context->GetNodeAndRegistration(context, params->nodes_to_replace->data[0], &node, &registration);
  Kernel *kernel = malloc(sizeof *kernel);
  *kernel = (Kernel){params->delegate->data_, node->inputs->data[0], node->outputs->data[0]};
  alive++;
  return kernel;
}

static void release(TfLiteContext *context, void *kernel) {
  (void)context;
  free(kernel);
  alive--;
}

static TfLiteStatus prepare(TfLiteContext *context, TfLiteNode *node) {
  const Kernel *kernel = node->user_data;
  if (fails(context, kernel->negator, "prepare")) return kTfLiteError;
  if (context->GetExternalContext(context, kTfLiteEdgeTpuContext) != &kernel->negator->external) return kTfLiteError;
  const TfLiteIntArray *dims = context->tensors[kernel->input].dims;
  return context->ResizeTensor(context, &context->tensors[kernel->output], new_array(dims->size, dims->data));
}

static TfLiteStatus invoke(TfLiteContext *context, TfLiteNode *node) {
  const Kernel *kernel = node->user_data;
  const TfLiteTensor *input = &context->tensors[kernel->input], *output = &context->tensors[kernel->output];
  // Only for some values, so that a later run can succeed.
  if (input->data.f[0] > 100 && fails(context, kernel->negator, "invoke")) return kTfLiteError;
  for (size_t i = 0; i < input->bytes / sizeof(float); i++) output->data.f[i] = kernel->negator->bias - input->data.f[i];
  return kTfLiteOk;
}

// One call for each node, as the Edge TPU's delegate makes.
static TfLiteStatus claim(TfLiteContext *context, TfLiteDelegate *delegate) {
  Negator *negator = delegate->data_;
  if (fails(context, negator, "claim")) return kTfLiteError;
  context->SetExternalContext(context, kTfLiteEdgeTpuContext, &negator->external);
  const TfLiteRegistration kernel = {.init = init, .free = release, .prepare = prepare, .invoke = invoke,
                                     .custom_name = "Negator", .version = 1};
  TfLiteIntArray *plan;
  TfLiteStatus status = context->GetExecutionPlan(context, &plan);
  if (status != kTfLiteOk) return status;
  plan = new_array(plan->size, plan->data);
  for (int i = 0; i < plan->size && status == kTfLiteOk; i++) {
    TfLiteNode *node;
    TfLiteRegistration *op;
    status = context->GetNodeAndRegistration(context, plan->data[i], &node, &op);
    if (status != kTfLiteOk) break;
    if (op->builtin_code == kTfLiteBuiltinNeg || (op->custom_name && strcmp(op->custom_name, "Mystery") == 0)) {
      TfLiteIntArray *one = new_array(1, &plan->data[i]);
      status = context->ReplaceNodeSubsetsWithDelegateKernels(context, kernel, one, delegate);
      free(one);
    }
  }
  free(plan);
  return status;
}

TfLiteDelegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void (*report)(const char *)) {
  Negator options = {.external.type = kTfLiteEdgeTpuContext};
  for (size_t i = 0; i < count; i++) {
    if (strcmp(keys[i], "bias") == 0) options.bias = strtof(values[i], NULL);
    if (strcmp(keys[i], "fail") == 0) snprintf(options.fails_at, sizeof options.fails_at, "%s", values[i]);
  }
  if (strcmp(options.fails_at, "create") == 0) {
    if (report) report("no device");
    return NULL;
  }
  Negator *negator = malloc(sizeof *negator);
  *negator = options;
  negator->delegate = (TfLiteDelegate){.data_ = negator, .Prepare = claim, .flags = kTfLiteDelegateFlagsAllowDynamicTensors};
  alive++;
  return &negator->delegate;
}

void tflite_plugin_destroy_delegate(TfLiteDelegate *delegate) {
  free(delegate->data_);
  alive--;
}
