// How a reproducer calls each Python library that has a name. These are templates (source.hpp), with the fields of
// Case::fields, and $options: the keyword arguments, each after a comma.
#pragma once

#include <array>
#include <string_view>
#include <utility>

namespace ulpgate::reports::reproducer {

/// An option's name, and a library's own for it.
using Keyword = std::pair<std::string_view, std::string_view>;

struct PythonVendor {
  std::string_view name;
  std::string_view settings;  ///< what must be in os.environ before the imports
  std::string_view imports;
  std::string_view call;              ///< one expression: its lines are joined
  std::string_view around = "$call";  ///< what is made of that expression
  std::array<Keyword, 2> keywords{};
  bool is_compiled = false;  ///< by torch.compile
};

inline constexpr std::string_view kAtenSettings = R"(
@isa=baseline os.environ["ATEN_CPU_CAPABILITY"] = "default"
@isa=avx2,avx512 os.environ["ATEN_CPU_CAPABILITY"] = "$isa")";

inline constexpr std::string_view kXlaSettings = R"(
@isa=sse4 os.environ["XLA_FLAGS"] = "--xla_cpu_max_isa=SSE4_2"
@isa=avx2 os.environ["XLA_FLAGS"] = "--xla_cpu_max_isa=AVX2"
@isa=avx512 os.environ["XLA_FLAGS"] = "--xla_cpu_max_isa=AVX512")";

inline constexpr std::string_view kTorchImports =
    "@!op=logsumexp,entropy,token_log_probability import torch.nn.functional as F";

inline constexpr std::string_view kTorchCall = R"(
@op=softmax,log_softmax F.$op(logits, dim=$axis)
@op=logsumexp torch.logsumexp(logits, dim=$axis)
@op=binary_cross_entropy F.binary_cross_entropy_with_logits(logits, labels$options)
@op=entropy torch.distributions.Categorical(logits=logits.movedim($axis, -1), validate_args=False).entropy()
@op=token_log_probability logits.log_softmax($axis).gather($axis, target.unsqueeze($axis)).squeeze($axis)
@op=attention F.scaled_dot_product_attention(query, key, value$options)
@op=linear_cross_entropy F.linear_cross_entropy(hidden, weight, target$options)
@op=cross_entropy,soft_cross_entropy,distillation {
F.cross_entropy(logits
@!axis=1 .movedim($axis, 1)
, $second
@second=teacher .softmax($axis)
@!axis=1 @!second=target .movedim($axis, 1)
@second=teacher , reduction="none"
$options)
@}
@op=kl_divergence {
F.kl_div(
@axes *(x.movedim($axis, -1).flatten(0, -2) for x in (
@!dtype=fp16 logits.log_softmax($axis), teacher.softmax($axis)
@dtype=fp16 logits.float().log_softmax($axis), teacher.float().softmax($axis)
@axes ))
$options)
@reduction=none .sum(1)
@dtype=fp16 .half()
@})";

inline constexpr std::array kPythonVendors{
    PythonVendor{"torch", kAtenSettings, kTorchImports, kTorchCall, "$call", {{{"bias", "linear_bias"}}}},
    PythonVendor{"torch-chunked",
                 kAtenSettings,
                 kTorchImports,
                 "F.linear_cross_entropy(hidden, weight, target$options, options=torch.nn.LinearCrossEntropyOptions())",
                 "$call",
                 {{{"bias", "linear_bias"}}}},
    PythonVendor{"torch-math", kAtenSettings, kTorchImports, kTorchCall,
                 "torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)(lambda: $call)()"},
    PythonVendor{"torch-flash", kAtenSettings, kTorchImports, kTorchCall,
                 "torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.FLASH_ATTENTION)(lambda: $call)()"},
    PythonVendor{"torch-flex", kAtenSettings, R"(
from torch.nn.attention.flex_attention import flex_attention


def modified(score, entry, head, row, column):
@softcap     score = $softcap * torch.tanh(score / $softcap)
@is_causal     score = torch.where(column <= row, score, float("-inf"))
    return score

)",
                 R"(
flex_attention(query, key, value, modified
@scale , scale=$scale
@enable_gqa , enable_gqa=True
))"},
    PythonVendor{"pallas", kXlaSettings, R"(
from jax.experimental.pallas.ops.gpu.attention import BlockSizes, mha

rows, columns = (next(n for n in range(128, 0, -1) if length % n == 0) for length in ($queries, $keys))
blocks = BlockSizes(rows, columns, rows, $keys, $queries, columns))",
                 R"(
mha(*(x.swapaxes(1, 2) for x in (query, key, value)), None, sm_scale=$score_scale
@is_causal , causal=True
, block_sizes=blocks, interpret=True).swapaxes(1, 2))"},
    PythonVendor{"torch-compile",
                 kAtenSettings,
                 kTorchImports,
                 kTorchCall,
                 "torch.compile(lambda $arguments: $call, fullgraph=True)($arguments)",
                 {},
                 true},
    PythonVendor{"jax", kXlaSettings, "", R"(
@!op=attention jax.nn.$op(logits, axis=$axis)
@op=attention {
jax.nn.dot_product_attention(*(x.swapaxes(1, 2) for x in (query, key, value))
@attn_mask=boolean , mask=attn_mask
@attn_mask=additive , bias=attn_mask
@is_causal , is_causal=True
@scale , scale=$scale
@window , local_window_size=$window - 1
).swapaxes(1, 2)
@})"},
    PythonVendor{"optax", kXlaSettings, "from optax import losses", R"(
@op=cross_entropy losses.softmax_cross_entropy_with_integer_labels(logits, target)
@op=soft_cross_entropy @!label_smoothing losses.softmax_cross_entropy(logits, labels)
@op=soft_cross_entropy @label_smoothing losses.softmax_cross_entropy(logits, losses.smooth_labels(labels, $label_smoothing))
@op=binary_cross_entropy losses.sigmoid_binary_cross_entropy(logits, labels)
@op=distillation losses.softmax_cross_entropy(logits, jax.nn.softmax(teacher))
@op=kl_divergence losses.kl_divergence(jax.nn.log_softmax(logits), jax.nn.softmax(teacher)))"},
    PythonVendor{"liger",
                 "",
                 R"(
@!matrices from liger_kernel.transformers.functional import liger_$op
@matrices from liger_kernel.transformers.functional import liger_fused_linear_cross_entropy)",
                 R"(
@op=linear_cross_entropy liger_fused_linear_cross_entropy(hidden, weight, target$options, accum_dtype=torch.float32)
@op=softmax liger_softmax(logits)
@op=cross_entropy liger_cross_entropy(logits, target$options))",
                 "$call",
                 {{{"z_loss", "lse_square_scale"}}}},
    PythonVendor{"tensorflow", "", "", R"(
@op=softmax,log_softmax tf.nn.$op(logits)
@op=logsumexp tf.math.reduce_logsumexp(logits, axis=-1)
@op=cross_entropy tf.nn.sparse_softmax_cross_entropy_with_logits(target, logits)
@op=soft_cross_entropy tf.nn.softmax_cross_entropy_with_logits(labels, logits)
@op=binary_cross_entropy tf.nn.sigmoid_cross_entropy_with_logits(labels, logits)
@op=distillation tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(teacher), logits))"},
    PythonVendor{"scipy", "", "from scipy import special", "special.$op(logits, axis=$axis)"},
    PythonVendor{"onnxruntime", "", R"(
import onnxruntime
from onnx import helper


def run(operator, *arrays, weight=None, **attributes):
    """Runs a model of one operator."""
    inputs = {name: x for name, x in zip("abcd", [*arrays, weight]) if x is not None}
    types = [helper.np_dtype_to_tensor_dtype(x.dtype) for x in inputs.values()]
    declared = [helper.make_tensor_value_info(name, t, [None] * x.ndim) for (name, x), t in zip(inputs.items(), types)]
    node = helper.make_node(operator, list(inputs), ["y"], **attributes)
    graph = helper.make_graph([node], operator, declared, [helper.make_tensor_value_info("y", types[0], None)])
@!matrices     model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 13)])
@matrices     model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 23)])
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return session.run(None, inputs)[0]

)",
                 R"(
@op=softmax run("Softmax", logits, axis=-1)
@op=log_softmax run("LogSoftmax", logits, axis=-1)
@op=logsumexp run("ReduceLogSumExp", logits, axes=[1], keepdims=0)
@op=cross_entropy run("SoftmaxCrossEntropyLoss", logits, target$options)
@op=attention {
run("Attention", query, key, value
@attn_mask , np.broadcast_to(attn_mask, (*attn_mask.shape[:2], $queries, $keys))
@is_causal , is_causal=1
@scale , scale=float($scale)
@softcap , softcap=float($softcap)
)
@})"},
};

}  // namespace ulpgate::reports::reproducer
