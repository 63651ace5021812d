// Loading, allocating, running and cancelling.

#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "support.h"

static void a_model_runs_from_a_callers_bytes_at_any_alignment(void) {
  static char bytes[4096];
  FILE *file = fopen("chain.tflite", "rb");
  size_t size = fread(bytes + 1, 1, sizeof bytes - 1, file);
  fclose(file);
  TfLiteModel *model = TfLiteModelCreate(bytes + 1, size);
  TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, NULL);
  TfLiteModelDelete(model);

  feed(interpreter, FLOATS(1, 2, 7));
  CHECK(gives(interpreter, FLOATS(8, 6, 0)));
  CHECK(TfLiteInterpreterInputTensorIndices(interpreter)[0] == 0);
  CHECK(TfLiteInterpreterGetOutputTensorIndex(interpreter, 0) == 4);
  TfLiteInterpreterDelete(interpreter);

  CHECK(!TfLiteModelCreateWithErrorReporter(bytes + 1, size / 2, record, NULL));
  CHECK(was_reported("bytes"));
}

static void a_message_is_not_read_as_a_format(void) {
  CHECK(!TfLiteModelCreateFromFileWithErrorReporter("no %s %n.tflite", record, NULL));
  CHECK(was_reported("no %s %n.tflite"));
}

static void misuse_is_reported_and_leaves_the_interpreter_working(void) {
  TfLiteInterpreter *interpreter = open_model("chain", new_options());
  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError && was_reported("not allocated"));
  CHECK(!TfLiteInterpreterGetInputTensor(interpreter, 1) && was_reported("there is no input 1"));
  CHECK(!TfLiteInterpreterGetOutputTensor(interpreter, -1) && !TfLiteInterpreterGetTensor(interpreter, 5));
  CHECK(TfLiteInterpreterResizeInputTensor(interpreter, 0, (int[]){-2}, 1) == kTfLiteError && was_reported("negative"));
  CHECK(TfLiteInterpreterResizeInputTensor(interpreter, 0, NULL, 1) == kTfLiteError);
  CHECK(TfLiteInterpreterCancel(interpreter) == kTfLiteError && was_reported("EnableCancellation"));

  feed(interpreter, FLOATS(1));
  OK(TfLiteInterpreterResizeInputTensor(interpreter, 0, (int[]){1}, 1));
  CHECK(gives(interpreter, FLOATS(8)));
  CHECK(TfLiteInterpreterResizeInputTensor(interpreter, 0, (int[]){1 << 30, 1 << 30, 1 << 30}, 3) == kTfLiteError);
  CHECK(gives(interpreter, FLOATS(8)));
  OK(TfLiteInterpreterResizeInputTensor(interpreter, 0, (int[]){2}, 1));
  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteError);
  feed(interpreter, FLOATS(1, 2));
  CHECK(gives(interpreter, FLOATS(8, 6)));
  TfLiteInterpreterDelete(interpreter);
}

static void shapes_need_to_fit_only_when_tensors_are_allocated(void) {
  TfLiteInterpreter *interpreter = open_model("placeholders", new_options());
  CHECK(TfLiteInterpreterAllocateTensors(interpreter) == kTfLiteError && was_reported("ADD"));
  feed(interpreter, FLOATS(1, 2, 3, 4));
  CHECK(gives(interpreter, FLOATS(2, 4, 6, 8)));
  TfLiteInterpreterDelete(interpreter);
}

static atomic_bool has_ended;

static void *cancel_until_ended(void *interpreter) {
  for (; !has_ended; sched_yield()) OK(TfLiteInterpreterCancel(interpreter));
  return NULL;
}

static void another_thread_cancels_an_endless_loop(void) {
  TfLiteInterpreterOptions *options = new_options();
  OK(TfLiteInterpreterOptionsEnableCancellation(options, true));
  TfLiteInterpreter *interpreter = open_model("loop", TfLiteInterpreterOptionsCopy(options));
  TfLiteInterpreterOptionsDelete(options);
  feed(interpreter, FLOATS(1));

  pthread_t thread;
  pthread_create(&thread, NULL, cancel_until_ended, interpreter);
  CHECK(TfLiteInterpreterInvoke(interpreter) == kTfLiteCancelled);
  has_ended = true;
  pthread_join(thread, NULL);
  TfLiteInterpreterDelete(interpreter);
}

static int count_threads(void) {
  DIR *folder = opendir("/proc/self/task");
  int count = 0;
  for (struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
  closedir(folder);
  return count;
}

static int threads_after_a_large_run(TfLiteInterpreterOptions *options) {
  TfLiteInterpreter *interpreter = open_model("chain", options);
  OK(TfLiteInterpreterResizeInputTensor(interpreter, 0, (int[]){1 << 17}, 1));
  OK(TfLiteInterpreterAllocateTensors(interpreter));
  OK(TfLiteInterpreterInvoke(interpreter));
  int threads = count_threads();
  TfLiteInterpreterDelete(interpreter);
  // Workers end by themselves.
  while (count_threads() > 1) sched_yield();
  return threads;
}

static void the_xnnpack_delegate_sets_the_thread_count(void) {
  TfLiteXNNPackDelegateOptions settings = TfLiteXNNPackDelegateOptionsDefault();
  CHECK(settings.num_threads == 0 && settings.flags == 0 && !settings.weights_cache);
  settings.num_threads = 2;
  TfLiteDelegate *delegate = TfLiteXNNPackDelegateCreate(&settings);

  CHECK(threads_after_a_large_run(new_options()) == 1);
  TfLiteInterpreterOptions *plain = new_options(), *delegated = new_options();
  TfLiteInterpreterOptionsSetNumThreads(plain, 2);
  TfLiteInterpreterOptionsAddDelegate(delegated, delegate);
  // Both are 2, unless the process may use only one core.
  CHECK(threads_after_a_large_run(delegated) == threads_after_a_large_run(plain));
  TfLiteXNNPackDelegateDelete(delegate);
}

// The oldest of LiteRT's layouts that is returned through memory.
struct OldOptions { int32_t num_threads; uint32_t flags; void *weights_cache; bool handle_variable_ops; };

static void xnnpack_options_fit_the_struct_of_an_old_header(void) {
  // Valgrind sees any access past the block.
  struct OldOptions *old = malloc(sizeof *old);
  memset(old, 0xff, sizeof *old);
  void (*function)(void) = (void (*)(void))TfLiteXNNPackDelegateOptionsDefault;
#ifdef __x86_64__
  // The result's address is a first argument here, so that no copy hides how much is written.
  unsigned char room[sizeof(TfLiteXNNPackDelegateOptions)];
  memset(room, 0xff, sizeof room);
  ((void (*)(void *))function)(room);
  for (size_t at = 0; at < sizeof room; at++) CHECK(room[at] == (at < 24 ? 0 : 0xff));
#endif
  *old = ((struct OldOptions(*)(void))function)();
  CHECK(old->num_threads == 0 && old->flags == 0 && !old->weights_cache && !old->handle_variable_ops);
  TfLiteDelegate *delegate = TfLiteXNNPackDelegateCreate((TfLiteXNNPackDelegateOptions *)old);
  CHECK(delegate);
  TfLiteXNNPackDelegateDelete(delegate);
  free(old);
}

static int quarter_of_five(bool exact) {
  TfLiteInterpreterOptions *options = new_options();
  RuliteInterpreterOptionsSetExactArithmetic(options, exact);
  TfLiteInterpreter *interpreter = open_model("quarter", options);
  OK(TfLiteInterpreterAllocateTensors(interpreter));
  TfLiteInterpreterGetInputTensor(interpreter, 0)->data.int8[0] = 5;
  OK(TfLiteInterpreterInvoke(interpreter));
  int quarter = TfLiteInterpreterGetOutputTensor(interpreter, 0)->data.int8[0];
  TfLiteInterpreterDelete(interpreter);
  return quarter;
}

static void exact_arithmetic_rounds_twice(void) { CHECK(quarter_of_five(false) == 1 && quarter_of_five(true) == 2); }

// Allocates a model with these options, and says whether that was refused with this text.
static bool is_refused(const char *model, TfLiteInterpreterOptions *options, const char *text) {
  forget_reports();
  TfLiteInterpreter *interpreter = open_model(model, options);
  TfLiteStatus status = TfLiteInterpreterAllocateTensors(interpreter);
  TfLiteInterpreterDelete(interpreter);
  return status == kTfLiteError && was_reported(text);
}

static void each_limit_names_the_function_that_sets_it(void) {
  CHECK(is_refused("tiled", new_options(), "RuliteInterpreterOptionsSetGrowthLimit"));
  TfLiteInterpreterOptions *options = new_options();
  RuliteInterpreterOptionsSetGrowthLimit(options, SIZE_MAX);
  RuliteInterpreterOptionsSetMemoryLimit(options, 1 << 20);
  CHECK(is_refused("tiled", options, "RuliteInterpreterOptionsSetMemoryLimit"));
  RuliteInterpreterOptionsSetRankLimit(options = new_options(), 3);
  CHECK(is_refused("quarter", options, "RuliteInterpreterOptionsSetRankLimit"));
  RuliteInterpreterOptionsSetNestingLimit(options = new_options(), 0);
  CHECK(is_refused("loop", options, "RuliteInterpreterOptionsSetNestingLimit"));
}

void test_interpreters(void) {
  RUN(the_xnnpack_delegate_sets_the_thread_count);
  RUN(xnnpack_options_fit_the_struct_of_an_old_header);
  RUN(a_model_runs_from_a_callers_bytes_at_any_alignment);
  RUN(a_message_is_not_read_as_a_format);
  RUN(misuse_is_reported_and_leaves_the_interpreter_working);
  RUN(shapes_need_to_fit_only_when_tensors_are_allocated);
  RUN(another_thread_cancels_an_endless_loop);
  RUN(exact_arithmetic_rounds_twice);
  RUN(each_limit_names_the_function_that_sets_it);
}
