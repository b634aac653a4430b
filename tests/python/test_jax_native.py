"""On one CPU the JAX drop-ins run the C++ kernels through jax.ffi. Sharded and exported programs get the formulas."""

import os
import subprocess
import sys
from functools import partial

import jax
import jax.export
import jax.numpy as jnp
import numpy as np
import pytest
from program import ROOT

import ulpgate.jax as fixed

Z, Y = np.random.default_rng(0).standard_normal((2, 6, 5), np.float32)
INDEX = np.arange(6) % 5


def step(loss):
    return jax.jit(jax.value_and_grad(lambda *args: jnp.square(loss(*args)).sum()))


def assert_close(got, right):
    jax.tree.map(partial(np.testing.assert_allclose, rtol=2e-5, atol=1e-6, equal_nan=False), got, right)


@pytest.mark.parametrize(
    "loss", [fixed.cross_entropy, partial(fixed.jsd, temperature=2), jax.vmap(fixed.kl_divergence)]
)
def test_a_step_holds_no_array_but_the_gradient(loss):
    z = jax.ShapeDtypeStruct((64, 4096), jnp.bfloat16)
    second = jax.ShapeDtypeStruct((64,), jnp.int32) if loss is fixed.cross_entropy else z
    program = step(loss).lower(z, second).compile()
    assert program.as_text().count('custom_call_target="ulpgate_rows"') == 2
    assert program.memory_analysis().temp_size_in_bytes < 4096


def test_xla_s_threads_give_what_one_row_at_a_time_gives():
    z, y = np.random.default_rng(0).standard_normal((2, 16, 20000), np.float32)
    together = jax.jit(jax.vmap(jax.value_and_grad(fixed.kl_divergence)))(z, y)
    apart = jax.jit(lambda *rows: jax.lax.map(lambda row: jax.value_and_grad(fixed.kl_divergence)(*row), rows))(z, y)
    jax.tree.map(np.testing.assert_array_equal, together, apart)


def weighted(z, weight):
    return fixed.cross_entropy(z, INDEX, weight=weight, z_loss=0.1, reduction="mean")


TRANSFORMS = {
    "batched weights": lambda: jax.vmap(jax.grad(weighted), (None, 0))(Z, np.exp(Y)),
    "gradient of the weights": lambda: jax.grad(weighted, (0, 1))(Z, np.exp(Y[0])),
    "batched teachers": lambda: jax.vmap(jax.grad(fixed.reverse_kl), (None, 1))(Z[0], Y.T),
    "transposed twice": lambda: jax.linear_transpose(jax.vjp(fixed.entropy, Z)[1], Z[:, 0])((Y,)),
    "checkpoint": lambda: step(jax.checkpoint(fixed.log_softmax))(Z),
}


@pytest.mark.parametrize("transform", TRANSFORMS.values(), ids=TRANSFORMS)
def test_transforms_give_what_the_formulas_give(transform, request):
    by_kernels = jax.jit(lambda: transform())()
    request.getfixturevalue("without_kernels")
    assert_close(by_kernels, jax.jit(lambda: transform())())


@pytest.mark.parametrize("rows", [2, 9])
def test_padding_whose_loss_is_discarded_may_have_any_target(rows):
    z, index = np.zeros((rows, 2), np.float32), np.array([0, *[-100] * (rows - 1)])
    assert np.isnan(fixed.cross_entropy(z, index)[1:]).all()
    _, gradient = step(lambda z: jnp.where(index >= 0, fixed.cross_entropy(z, index), 0))(z)
    assert_close(gradient, np.log(2) * np.outer(index >= 0, [-1, 1]))


def test_an_exported_program_needs_no_kernel():
    exported = jax.export.export(step(fixed.cross_entropy))(Z, INDEX)
    assert "custom_call @ulpgate" not in exported.mlir_module()
    assert_close(exported.call(Z, INDEX), step(fixed.cross_entropy)(Z, INDEX))


@pytest.mark.full
def test_without_jit():
    with jax.disable_jit():
        got = step(fixed.cross_entropy)(Z, INDEX)
    assert_close(got, step(fixed.cross_entropy)(Z, INDEX))


@pytest.mark.full
def test_sharded_arrays():
    environment = {**os.environ, "XLA_FLAGS": "--xla_force_host_platform_device_count=4"}
    subprocess.run([sys.executable, ROOT / "tests" / "support" / "sharded_jax.py"], env=environment, check=True)


# Ours: (XLA's, and its names for our fields)
STRUCTURES = {
    "Extension": ("Extension_", "size:struct_size type next"),
    "Version": ("Api_Version", "major:major_version minor:minor_version"),
    "Metadata": ("Metadata", "version:api_version traits"),
    "MetadataExtension": ("Metadata_Extension", "metadata"),
    "Buffer": ("Buffer", "format:dtype data axes:rank shape:dims"),
    "Buffers": ("Args", "items:args"),
    "Numbers": ("Array", "data"),
    "Stream": ("Stream_Get_Args", "context:ctx stream"),
    "NewError": ("Error_Create_Args", "message code:errc"),
    "OldError": ("Error_Destroy_Args", "error"),
    "Task": ("ThreadPool_Schedule_Args", "context:ctx run:task data"),
    "ThreadCount": ("ThreadPool_NumThreads_Args", "context:ctx count:num_threads"),
    "Frame": (
        "CallFrame",
        "header.extension:extension_start api context:ctx arguments:args results.items:rets.rets "
        "attributes.items:attrs.attrs",
    ),
    "Api": (
        "Api",
        "version:api_version create_error:XLA_FFI_Error_Create destroy_error:XLA_FFI_Error_Destroy "
        "get_stream:XLA_FFI_Stream_Get schedule:XLA_FFI_ThreadPool_Schedule "
        "count_threads:XLA_FFI_ThreadPool_NumThreads",
    ),
}
CONSTANTS = {
    "kMajorVersion": "API_MAJOR",
    "kMetadataExtension": "Extension_Metadata",
    "kResourceExhausted": "Error_Code_RESOURCE_EXHAUSTED",
    "kInternal": "Error_Code_INTERNAL",
    **{f"k{name}": f"DataType_{name.upper()}" for name in ("Pred", "S32", "S64", "F16", "F32", "F64", "BF16")},
}


def test_our_declarations_agree_with_jaxlib_s_header():
    claims = [f"{ours} == XLA_FFI_{theirs}" for ours, theirs in CONSTANTS.items()] + [
        f"offsetof({ours}, {field.split(':')[0]}) == offsetof(XLA_FFI_{theirs}, {field.split(':')[-1]})"
        for ours, (theirs, fields) in STRUCTURES.items()
        for field in fields.split()
    ]
    source = (
        '#include "src/dropins/xla_abi.hpp"\n#include "xla/ffi/api/c_api.h"\nusing namespace ulpgate::dropins::xla;\n'
    )
    source += "using XLA_FFI_Extension_ = decltype(XLA_FFI_Metadata_Extension::extension_base);\n"  # it was renamed
    source += "".join(f"static_assert({claim});\n" for claim in claims)
    command = ["c++", "-std=c++20", "-fsyntax-only", "-I", ROOT, "-isystem", jax.ffi.include_dir(), "-x", "c++", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_weakly_typed_logits_reach_a_gpus_kernels_unrounded(monkeypatch):
    monkeypatch.setattr(fixed._native, "is_loaded_for_gpu", lambda: True)
    loss = jax.jit(lambda keep, y: fixed.kl_divergence(jnp.where(keep, 1.001, -3.5), y))
    text = loss.trace(Z > 0, jnp.asarray(Y, jnp.bfloat16)).lower(lowering_platforms=("cuda",)).as_text()
    (call,) = (line for line in text.splitlines() if "custom_call @ulpgate_rows" in line)
    assert "(tensor<6x5xf32>, tensor<6x5xf32>," in call
