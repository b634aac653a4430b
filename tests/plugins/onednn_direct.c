/* oneDNN's softmax, release 2 or 3, with no part of ulpgate: tests load it to see what the vendor really gives. */
#include <oneapi/dnnl/dnnl.h>

/* Sets the forward and the backward pass. These functions return 0 on success. */
#if DNNL_VERSION_MAJOR == 2
typedef dnnl_memory_desc_t Layout;
#define HANDLE(layout) (&(layout))
#define DESCRIBE dnnl_memory_desc_init_by_tag

static int choose(dnnl_engine_t engine, dnnl_alg_kind_t kind, const Layout* all, dnnl_primitive_desc_t* passes) {
  dnnl_softmax_v2_desc_t forward;
  dnnl_softmax_v2_desc_t backward;
  return dnnl_softmax_v2_forward_desc_init(&forward, dnnl_forward_training, kind, all, all, 1) ||
         dnnl_softmax_v2_backward_desc_init(&backward, kind, all, all, all, 1) ||
         dnnl_primitive_desc_create(&passes[0], &forward, NULL, engine, NULL) ||
         dnnl_primitive_desc_create(&passes[1], &backward, NULL, engine, passes[0]);
}
#else
typedef dnnl_memory_desc_t Layout;
#define HANDLE(layout) (layout)
#define DESCRIBE dnnl_memory_desc_create_with_tag

static int choose(dnnl_engine_t engine, dnnl_alg_kind_t kind, Layout all, dnnl_primitive_desc_t* passes) {
  return dnnl_softmax_forward_primitive_desc_create(&passes[0], engine, dnnl_forward_training, kind, all, all, 1,
                                                    NULL) ||
         dnnl_softmax_backward_primitive_desc_create(&passes[1], engine, kind, all, all, all, 1, passes[0], NULL);
}
#endif

/* `type` is 0 for fp32, 1 for bf16 and 2 for fp16. */
int run(int is_log, int type, int rows, int classes, void* logits, void* upstream, void* value, void* gradient) {
  const dnnl_dims_t shape = {rows, classes};
  const dnnl_data_type_t types[] = {dnnl_f32, dnnl_bf16, dnnl_f16};
  dnnl_engine_t engine = NULL;
  dnnl_stream_t stream = NULL;
  Layout layout;
  dnnl_primitive_desc_t passes[] = {NULL, NULL};
  int failed = dnnl_engine_create(&engine, dnnl_cpu, 0) ||
               dnnl_stream_create(&stream, engine, dnnl_stream_default_flags) ||
               DESCRIBE(&layout, 2, shape, types[type], dnnl_ab) ||
               choose(engine, is_log ? dnnl_softmax_log : dnnl_softmax_accurate, HANDLE(layout), passes);

  /* The forward pass takes the first two, and the backward pass the last three. */
  void* arrays[] = {logits, value, upstream, gradient};
  dnnl_exec_arg_t tensors[] = {
      {DNNL_ARG_SRC, NULL}, {DNNL_ARG_DST, NULL}, {DNNL_ARG_DIFF_DST, NULL}, {DNNL_ARG_DIFF_SRC, NULL}};
  for (int k = 0; k < 4; ++k)
    failed = failed || dnnl_memory_create(&tensors[k].memory, HANDLE(layout), engine, arrays[k]);
  for (int pass = 0; pass < 2; ++pass) {
    dnnl_primitive_t primitive = NULL;
    failed = failed || dnnl_primitive_create(&primitive, passes[pass]) ||
             dnnl_primitive_execute(primitive, stream, 2 + pass, tensors + pass) || dnnl_stream_wait(stream);
    dnnl_primitive_destroy(primitive);
  }

  for (int k = 0; k < 4; ++k) dnnl_memory_destroy(tensors[k].memory);
  for (int pass = 0; pass < 2; ++pass) dnnl_primitive_desc_destroy(passes[pass]);
  dnnl_stream_destroy(stream);
  dnnl_engine_destroy(engine);
  return failed;
}
