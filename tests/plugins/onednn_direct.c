/* oneDNN's log-softmax of one fp32 row, with no part of ulpgate: tests load it to see what the vendor really gives. */
#include <oneapi/dnnl/dnnl.h>

/* Returns 0 on success. */
int log_softmax(int classes, float* logits, float* upstream, float* value, float* gradient) {
  const dnnl_dims_t shape = {1, classes};
  dnnl_engine_t engine = NULL;
  dnnl_stream_t stream = NULL;
  dnnl_memory_desc_t layout;
  dnnl_softmax_v2_desc_t passes[2];
  int failed =
      dnnl_engine_create(&engine, dnnl_cpu, 0) || dnnl_stream_create(&stream, engine, dnnl_stream_default_flags) ||
      dnnl_memory_desc_init_by_tag(&layout, 2, shape, dnnl_f32, dnnl_ab) ||
      dnnl_softmax_v2_forward_desc_init(&passes[0], dnnl_forward_training, dnnl_softmax_log, &layout, &layout, 1) ||
      dnnl_softmax_v2_backward_desc_init(&passes[1], dnnl_softmax_log, &layout, &layout, &layout, 1);

  /* The forward pass takes the first two, and the backward pass the last three. */
  float* arrays[] = {logits, value, upstream, gradient};
  dnnl_exec_arg_t tensors[] = {
      {DNNL_ARG_SRC, NULL}, {DNNL_ARG_DST, NULL}, {DNNL_ARG_DIFF_DST, NULL}, {DNNL_ARG_DIFF_SRC, NULL}};
  for (int k = 0; k < 4; ++k) failed = failed || dnnl_memory_create(&tensors[k].memory, &layout, engine, arrays[k]);
  dnnl_primitive_desc_t choices[] = {NULL, NULL};
  for (int pass = 0; pass < 2; ++pass) {
    dnnl_primitive_t primitive = NULL;
    failed = failed || dnnl_primitive_desc_create(&choices[pass], &passes[pass], NULL, engine, choices[0]) ||
             dnnl_primitive_create(&primitive, choices[pass]) ||
             dnnl_primitive_execute(primitive, stream, 2 + pass, tensors + pass) || dnnl_stream_wait(stream);
    dnnl_primitive_destroy(primitive);
  }

  for (int k = 0; k < 4; ++k) dnnl_memory_destroy(tensors[k].memory);
  for (int pass = 0; pass < 2; ++pass) dnnl_primitive_desc_destroy(choices[pass]);
  dnnl_stream_destroy(stream);
  dnnl_engine_destroy(engine);
  return failed;
}
