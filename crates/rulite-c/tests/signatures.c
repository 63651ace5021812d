// Signature runners.

#include "support.h"

static void set(TfLiteSignatureRunner *runner, const char *name, const float *values, int count) {
  OK(TfLiteTensorCopyFromBuffer(TfLiteSignatureRunnerGetInputTensor(runner, name), values, count * sizeof(float)));
}

static void signatures_list_their_names_in_order(void) {
  TfLiteInterpreter *interpreter = open_model("signatures", new_options());
  CHECK(TfLiteInterpreterGetSignatureCount(interpreter) == 2 && !TfLiteInterpreterGetSignatureKey(interpreter, 2));
  CHECK(strcmp(TfLiteInterpreterGetSignatureKey(interpreter, 1), "subtract") == 0);
  CHECK(!TfLiteInterpreterGetSignatureRunner(interpreter, "divide") && was_reported("subtract"));

  TfLiteSignatureRunner *first = TfLiteInterpreterGetSignatureRunner(interpreter, NULL);
  CHECK(TfLiteSignatureRunnerGetInputCount(first) == 2 && TfLiteSignatureRunnerGetOutputCount(first) == 1);
  CHECK(TfLiteSignatureRunnerGetInputTensor(first, "y") == TfLiteInterpreterGetInputTensor(interpreter, 1));
  CHECK(!TfLiteSignatureRunnerGetInputTensor(first, "sum") && !TfLiteSignatureRunnerGetOutputName(first, 1));
  const char *name = TfLiteSignatureRunnerGetInputName(first, 0);
  TfLiteSignatureRunnerDelete(first);
  CHECK(strcmp(name, "x") == 0);
  TfLiteInterpreterDelete(interpreter);
}

static void each_signature_is_allocated_and_run_apart(void) {
  TfLiteInterpreter *interpreter = open_model("signatures", new_options());
  TfLiteSignatureRunner *subtract = TfLiteInterpreterGetSignatureRunner(interpreter, "subtract");
  CHECK(TfLiteSignatureRunnerResizeInputTensor(subtract, "less", (int[]){2, 2}, 2) == kTfLiteError);
  OK(TfLiteSignatureRunnerResizeInputTensor(subtract, "minuend", (int[]){2}, 1));
  OK(TfLiteSignatureRunnerAllocateTensors(subtract));
  set(subtract, "minuend", FLOATS(5, 7));
  set(subtract, "less", FLOATS(1));
  OK(TfLiteSignatureRunnerInvoke(subtract));

  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError);
  feed(interpreter, FLOATS(1, 2, 3));
  CHECK(gives(interpreter, FLOATS(2, 4, 6)));
  CHECK(holds(TfLiteSignatureRunnerGetOutputTensor(subtract, "difference"), FLOATS(4, 6)));
  TfLiteInterpreterDelete(interpreter);
  TfLiteSignatureRunnerDelete(subtract);
}

static void a_model_without_signatures_gets_a_runner_of_its_tensors(void) {
  TfLiteInterpreter *interpreter = open_model("quantized", new_options());
  TfLiteSignatureRunner *runner = TfLiteInterpreterGetSignatureRunner(interpreter, NULL);
  CHECK(TfLiteInterpreterGetSignatureCount(interpreter) == 0);
  CHECK(strcmp(TfLiteSignatureRunnerGetOutputName(runner, 0), "output0") == 0);
  CHECK(TfLiteSignatureRunnerResizeInputTensor(runner, "input0", (int[]){1, 1, 4, 1}, 4) == kTfLiteError);
  CHECK(was_reported("only each -1 may change"));
  TfLiteSignatureRunnerDelete(runner);
  TfLiteInterpreterDelete(interpreter);
}

static TfLiteStatus claim_nothing(TfLiteOpaqueContext *context, TfLiteOpaqueDelegate *delegate, void *data) {
  (void)context, (void)delegate, (void)data;
  return kTfLiteOk;
}

static void linked_tensors_share_one_buffer_across_signatures_and_engines(void) {
  TfLiteInterpreter *interpreter = open_model("signatures", new_options());
  TfLiteSignatureRunner *add = TfLiteInterpreterGetSignatureRunner(interpreter, "add");
  TfLiteSignatureRunner *subtract = TfLiteInterpreterGetSignatureRunner(interpreter, "subtract");
  CHECK(RuliteInterpreterLink(interpreter, 0, 0) == kTfLiteError && was_reported("allocate"));
  OK(TfLiteSignatureRunnerResizeInputTensor(add, "x", (int[]){2}, 1));
  OK(TfLiteSignatureRunnerAllocateTensors(add));
  OK(TfLiteSignatureRunnerAllocateTensors(subtract));
  CHECK(RuliteSignatureRunnerLink(add, "sum", subtract, "minuend") == kTfLiteError && was_reported("shape"));
  CHECK(RuliteInterpreterLink(interpreter, 1, 0) == kTfLiteError && was_reported("no output 1"));
  OK(TfLiteSignatureRunnerResizeInputTensor(subtract, "minuend", (int[]){2}, 1));
  OK(TfLiteSignatureRunnerAllocateTensors(subtract));

  set(subtract, "minuend", FLOATS(5, 7));
  OK(RuliteInterpreterLink(interpreter, 0, 0));
  OK(RuliteSignatureRunnerLink(subtract, "difference", subtract, "minuend"));
  OK(RuliteSignatureRunnerLink(add, "sum", subtract, "minuend"));
  const TfLiteTensor *x = TfLiteSignatureRunnerGetInputTensor(add, "x");
  const TfLiteTensor *difference = TfLiteSignatureRunnerGetOutputTensor(subtract, "difference");
  set(add, "y", FLOATS(10));
  set(subtract, "less", FLOATS(1));
  OK(TfLiteSignatureRunnerInvoke(add));
  OK(TfLiteSignatureRunnerInvoke(subtract));
  CHECK(TfLiteTensorData(x) == TfLiteTensorData(difference) && holds(x, FLOATS(14, 16)));
  CHECK(TfLiteSignatureRunnerResizeInputTensor(add, "x", (int[]){3}, 1) == kTfLiteError && was_reported("linked"));

  TfLiteOpaqueDelegateBuilder builder = {.Prepare = claim_nothing};
  TfLiteOpaqueDelegate *delegate = TfLiteOpaqueDelegateCreate(&builder);
  OK(TfLiteInterpreterModifyGraphWithDelegate(interpreter, delegate));
  OK(TfLiteSignatureRunnerInvoke(subtract));
  OK(TfLiteSignatureRunnerInvoke(add));
  CHECK(holds(difference, FLOATS(23, 25)));
  TfLiteSignatureRunnerDelete(add);
  TfLiteSignatureRunnerDelete(subtract);
  TfLiteInterpreterDelete(interpreter);
  TfLiteOpaqueDelegateDelete(delegate);
}

void test_signatures(void) {
  RUN(linked_tensors_share_one_buffer_across_signatures_and_engines);
  RUN(signatures_list_their_names_in_order);
  RUN(each_signature_is_allocated_and_run_apart);
  RUN(a_model_without_signatures_gets_a_runner_of_its_tensors);
}
