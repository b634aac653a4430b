/* ggml's softmax and loss of one row, with no part of ulpgate. The gradients come from ggml's own autodiff. */
#include <ggml-cpu.h>
#include <ggml.h>

static void copy(float* to, const float* from, int64_t count) {
  for (int64_t k = 0; k < count; ++k) to[k] = from[k];
}

static struct ggml_tensor* vector(struct ggml_context* context, const float* numbers, int count) {
  struct ggml_tensor* tensor = ggml_new_tensor_1d(context, GGML_TYPE_F32, count);
  copy(tensor->data, numbers, count);
  return tensor;
}

/* `labels` is NULL for the softmax. Returns 0 on success. */
int run(int classes, const float* logits, const float* labels, const float* upstream, float* value, float* gradient) {
  struct ggml_context* context = ggml_init((struct ggml_init_params){.mem_size = 128 << 20});
  struct ggml_tensor* input = vector(context, logits, classes);
  ggml_set_param(input);
  struct ggml_tensor* output = labels ? ggml_cross_entropy_loss(context, input, vector(context, labels, classes))
                                      : ggml_soft_max(context, input);
  struct ggml_tensor* loss =
      ggml_sum(context, ggml_mul(context, output, vector(context, upstream, labels ? 1 : classes)));
  ggml_set_loss(loss);
  struct ggml_cgraph* graph = ggml_new_graph_custom(context, 64, true);
  ggml_build_forward_expand(graph, loss);
  ggml_build_backward_expand(context, graph, NULL);
  ggml_graph_reset(graph);
  const int status = ggml_graph_compute_with_ctx(context, graph, 1);
  copy(value, output->data, ggml_nelements(output));
  copy(gradient, ggml_graph_get_grad(graph, input)->data, classes);
  ggml_free(context);
  return status;
}
