/* Softmax in fp64, value only, through the C interface alone. ULPGATE_TEST_VARIANT can spoil its declaration. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <ulpgate/plugin.h>

static int32_t softmax(const ulpgate_call* call, void* context) {
  (void)context;
  const int64_t classes = call->logits->shape[1];
  for (int64_t r = 0; r < call->logits->shape[0]; ++r) {
    const double* logits = (const double*)call->logits->data + r * call->logits->strides[0];
    double* value = (double*)call->value->data + r * call->value->strides[0];
    double max = -INFINITY;
    double sum = 0;
    for (int64_t k = 0; k < classes; ++k) max = fmax(max, logits[k]);
    for (int64_t k = 0; k < classes; ++k) sum += value[k] = exp(logits[k] - max);
    for (int64_t k = 0; k < classes; ++k) value[k] /= sum;
  }
  return ULPGATE_OK;
}

static int is_variant(const char* name) {
  const char* variant = getenv("ULPGATE_TEST_VARIANT"); /* NOLINT(concurrency-mt-unsafe): there is one thread */
  return variant != NULL && strcmp(variant, name) == 0;
}

const ulpgate_plugin* ulpgate_plugin_v1(void) {
  static ulpgate_kernel kernel = {
      .size = sizeof kernel, .op = "softmax", .format = ULPGATE_FP64, .run = softmax, .flags = ULPGATE_VALUE_ONLY};
  static const ulpgate_kernel* const kernels[] = {&kernel, &kernel};
  static ulpgate_plugin plugin = {.size = sizeof plugin, .kernel_count = 1, .kernels = kernels, .version = "1.2-c"};
  if (is_variant("misspelt-op")) kernel.op = "sofmax";
  if (is_variant("unknown-format")) kernel.format = 99;
  if (is_variant("narrower-output")) kernel.value_format = ULPGATE_FP16;
  if (is_variant("unknown-flag")) kernel.flags = 1U << 30U;
  if (is_variant("no-size")) kernel.size = 0;
  if (is_variant("no-kernel")) plugin.kernel_count = 0;
  if (is_variant("twice")) plugin.kernel_count = 2;
  return is_variant("null") ? NULL : &plugin;
}
