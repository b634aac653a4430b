/* oneDNN's log-softmax of one fp32 row, with no part of ulpgate: tests load it to see what the vendor really gives. */
#include <oneapi/dnnl/dnnl.h>

/* Returns 0 on success. */
int log_softmax(float* logits, int classes, float* value) {
  const dnnl_dims_t shape = {1, classes};
  dnnl_engine_t engine = NULL;
  dnnl_stream_t stream = NULL;
  dnnl_memory_desc_t layout;
  dnnl_softmax_v2_desc_t operation;
  dnnl_primitive_desc_t choice = NULL;
  dnnl_primitive_t primitive = NULL;
  dnnl_exec_arg_t tensors[] = {{DNNL_ARG_SRC, NULL}, {DNNL_ARG_DST, NULL}};
  const int failed =
      dnnl_engine_create(&engine, dnnl_cpu, 0) || dnnl_stream_create(&stream, engine, dnnl_stream_default_flags) ||
      dnnl_memory_desc_init_by_tag(&layout, 2, shape, dnnl_f32, dnnl_ab) ||
      dnnl_softmax_v2_forward_desc_init(&operation, dnnl_forward_training, dnnl_softmax_log, &layout, &layout, 1) ||
      dnnl_primitive_desc_create(&choice, &operation, NULL, engine, NULL) ||
      dnnl_primitive_create(&primitive, choice) || dnnl_memory_create(&tensors[0].memory, &layout, engine, logits) ||
      dnnl_memory_create(&tensors[1].memory, &layout, engine, value) ||
      dnnl_primitive_execute(primitive, stream, 2, tensors) || dnnl_stream_wait(stream);
  dnnl_memory_destroy(tensors[1].memory);
  dnnl_memory_destroy(tensors[0].memory);
  dnnl_primitive_destroy(primitive);
  dnnl_primitive_desc_destroy(choice);
  dnnl_stream_destroy(stream);
  dnnl_engine_destroy(engine);
  return failed;
}
