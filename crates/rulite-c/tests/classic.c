// The classic interface: kernels as a `TfLiteRegistration`, and the delegate in plugin/negator.c.

#include "support.h"

static TfLiteTensor *input_of(TfLiteContext *context, TfLiteNode *node) {
  return &context->tensors[node->inputs->data[0]];
}

static TfLiteTensor *output_of(TfLiteContext *context, TfLiteNode *node) {
  return &context->tensors[node->outputs->data[0]];
}

static void *scale_init(TfLiteContext *context, const char *buffer, size_t length) {
  (void)context;
  float *factor = malloc(sizeof *factor);
  *factor = length == 1 ? buffer[0] : 100;
  return factor;
}

static void scale_free(TfLiteContext *context, void *factor) {
  (void)context;
  free(factor);
}

static TfLiteStatus scale_prepare(TfLiteContext *context, TfLiteNode *node) {
  return context->ResizeTensor(context, output_of(context, node), TfLiteIntArrayCopy(input_of(context, node)->dims));
}

static TfLiteStatus scale_invoke(TfLiteContext *context, TfLiteNode *node) {
  const TfLiteTensor *input = input_of(context, node);
  if (input->data.f[0] == 0) {
    context->ReportError(context, "%d is no %s", 0, "start");
    return kTfLiteError;
  }
  for (int i = 0; i < input->dims->data[0]; i++) {
    output_of(context, node)->data.f[i] = input->data.f[i] * *(float *)node->user_data;
  }
  return kTfLiteOk;
}

static const TfLiteRegistration scale = {
    .init = scale_init, .free = scale_free, .prepare = scale_prepare, .invoke = scale_invoke, .version = 1};

static void a_registration_runs_a_custom_operator_and_reports_its_failures(void) {
  TfLiteInterpreterOptions *options = new_options();
  TfLiteInterpreterOptionsAddCustomOp(options, "Scale", &scale, 1, 1);
  TfLiteInterpreter *interpreter = open_model("custom", options);
  feed(interpreter, FLOATS(0));
  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError && was_reported("0 is no start"));
  feed(interpreter, FLOATS(1, 2));
  CHECK(gives(interpreter, FLOATS(-3, -6)));
  TfLiteInterpreterDelete(interpreter);
}

static const TfLiteRegistration *find_builtin(void *user_data, TfLiteBuiltinOperator op, int version) {
  (void)user_data, (void)version;
  return op == kTfLiteBuiltinNeg ? &scale : NULL;
}

static const TfLiteRegistration *find_custom(void *user_data, const char *name, int version) {
  (void)user_data, (void)version;
  return strcmp(name, "Scale") == 0 ? &scale : NULL;
}

static void a_classic_resolver_supplies_every_operator(void) {
  TfLiteInterpreterOptions *options = new_options();
  TfLiteInterpreterOptionsSetOpResolver(options, find_builtin, find_custom, NULL);
  CHECK(!open_model("chain", TfLiteInterpreterOptionsCopy(options)) && was_reported("ADD"));
  TfLiteInterpreter *interpreter = open_model("custom", options);
  feed(interpreter, FLOATS(2));
  CHECK(gives(interpreter, FLOATS(600)));
  TfLiteInterpreterDelete(interpreter);
}

static TfLiteDelegate *load(const char *library, const char *fails_at) {
  TfLiteExternalDelegateOptions options = TfLiteExternalDelegateOptionsDefault(library);
  OK(options.insert(&options, "bias", "0.5"));
  OK(TfLiteExternalDelegateOptionsInsert(&options, "fail", fails_at));
  return TfLiteExternalDelegateCreate(&options);
}

static void a_plug_in_runs_its_nodes_in_any_shape(void) {
  TfLiteDelegate *delegate = load("./negator.so", "never");
  TfLiteInterpreterOptions *options = new_options();
  TfLiteInterpreterOptionsAddDelegate(options, delegate);
  TfLiteInterpreter *interpreter = open_model("chain", options);
  feed(interpreter, FLOATS(1));
  CHECK(gives(interpreter, FLOATS(8.5)));
  feed(interpreter, FLOATS(1, 2, 3));
  CHECK(gives(interpreter, FLOATS(8.5, 6.5, 4.5)));
  TfLiteInterpreterDelete(interpreter);
  TfLiteExternalDelegateDelete(delegate);
}

static void a_plug_in_that_fails_leaves_the_interpreter_usable(void) {
  CHECK(!load("./negator.so", "create") && !load("./absent.so", "never") && !load("libm.so.6", "never"));
  const char *steps[] = {"claim", "prepare", "invoke"};
  for (int step = 0; step < 3; step++) {
    forget_reports();
    TfLiteDelegate *delegate = load("./negator.so", steps[step]);
    TfLiteInterpreter *interpreter = open_model("chain", new_options());
    feed(interpreter, FLOATS(99));
    CHECK(TfLiteInterpreterModifyGraphWithDelegate(interpreter, delegate) == (step < 2 ? kTfLiteDelegateError : kTfLiteOk));
    feed(interpreter, FLOATS(99));
    CHECK(TfLiteInterpreterInvoke(interpreter) == (step < 2 ? kTfLiteOk : kTfLiteError));
    CHECK(was_reported(steps[step]) && was_reported("code 42"));
    feed(interpreter, FLOATS(1));
    CHECK(gives(interpreter, FLOATS(step < 2 ? 8 : 8.5)));
    TfLiteInterpreterDelete(interpreter);
    TfLiteExternalDelegateDelete(delegate);
  }
}

void test_classic_interface(void) {
  RUN(a_registration_runs_a_custom_operator_and_reports_its_failures);
  RUN(a_classic_resolver_supplies_every_operator);
  RUN(a_plug_in_runs_its_nodes_in_any_shape);
  RUN(a_plug_in_that_fails_leaves_the_interpreter_usable);
}
