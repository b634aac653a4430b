// The implementations that have a name, and how to reach any implementation.
#pragma once

#include <array>
#include <filesystem>
#include <string_view>

#include "src/runner/process/worker.hpp"

namespace ulpgate::runner {

/// A plugin is the file of its name in src/implementations; a Python vendor, that in src/python/ulpgate/worker/vendors.
enum class Home : std::uint8_t { plugin, python };

struct Listed {
  std::string_view name;
  Home home;
  std::string_view summary;
  std::string_view needs;  ///< what a plugin is not built without
};

inline constexpr std::string_view kToolkit = "the CUDA toolkit (12 or later)";
inline constexpr std::string_view kCudnn = "the CUDA toolkit (12 or later) and cuDNN 9";

inline constexpr std::array kCatalogue{
    Listed{"standard", Home::plugin, "max-subtraction, each intermediate rounded to the format's precision"},
    Listed{"upcast", Home::plugin, "max-subtraction, computed in fp64"},
    Listed{"paper", Home::plugin, "the paper's formulas as printed"},
    Listed{"fixed", Home::plugin, "ulpgate/fixed.hpp: no collapse and no cancellation"},
    Listed{"fixed-simd", Home::plugin, "ulpgate/highway/fixed-inl.h: the same, vectorised"},
    Listed{"zero-sum", Home::plugin, "the standard gradient less its mean"},
    Listed{"stablemax", Home::plugin, "StableMax: another function, judged by its own definition"},
    Listed{"cuda-standard", Home::plugin, "max-subtraction on a GPU, in fp32 or fp64", kToolkit},
    Listed{"cuda-fast-math", Home::plugin, "the same with __expf, __logf and __fdividef", kToolkit},
    Listed{"cuda-fixed", Home::plugin, "ulpgate/cuda/fixed.cuh: no collapse and no cancellation", kToolkit},
    Listed{"cuda-standard-emulated", Home::plugin, "the source of cuda-standard, emulated on the CPU"},
    Listed{"cuda-fixed-emulated", Home::plugin, "the source of cuda-fixed, emulated on the CPU"},
    Listed{"cudnn", Home::plugin, "cuDNN's ACCURATE and LOG algorithms", kCudnn},
    Listed{"cudnn-fast", Home::plugin, "cuDNN's FAST algorithm, which by design subtracts no maximum", kCudnn},
    Listed{"onednn", Home::plugin, "oneDNN's softmax primitive", "oneDNN 2 (Debian's libdnnl-dev)"},
    Listed{"onednn3", Home::plugin, "the same in oneDNN 3", "oneDNN 3 (conda-forge's onednn, through micromamba)"},
    Listed{"ggml", Home::plugin, "ggml's CPU backend", "ggml (conda-forge's llama.cpp, through micromamba)"},
    Listed{"xnnpack", Home::plugin, "XNNPACK's softmax operator", "XNNPACK (Debian 12's libxnnpack-dev)"},
    Listed{"torch", Home::python, "PyTorch's own functions"},
    Listed{"torch-compile", Home::python, "the same under torch.compile"},
    Listed{"torch-chunked", Home::python, "PyTorch's linear_cross_entropy on its chunked path"},
    Listed{"torch-math", Home::python, "PyTorch's attention on its math backend"},
    Listed{"torch-flash", Home::python, "the same on its flash backend"},
    Listed{"torch-flex", Home::python, "PyTorch's flex_attention, without gradients"},
    Listed{"jax", Home::python, "jax.nn"},
    Listed{"pallas", Home::python, "Pallas's GPU attention, interpreted"},
    Listed{"optax", Home::python, "Optax's losses"},
    Listed{"tensorflow", Home::python, "tf.nn and tf.math"},
    Listed{"scipy", Home::python, "scipy.special"},
    Listed{"onnxruntime", Home::python, "ONNX Runtime's CPU operators"},
    Listed{"liger", Home::python, "Liger-Kernel, under Triton's interpreter where there is no GPU"},
};

/// `name` is from the catalogue, a library's path, kernel.cu, file.py:function or package.module:function. `launch`
/// holds the user's choices, and is completed. Throws InputError.
Launch locate(const std::string& name, Launch launch);

}  // namespace ulpgate::runner
