// The templates of a Python reproducer. kPythonAttempt is the $attempt of kPythonProgram.

// Python would read "coding:" in the first two lines as an order, so no user's text stands there.
constexpr std::string_view kPythonProgram = R"py(
#!/usr/bin/env python3

$preface

@by_default import inspect
@uses_os import os
@module import pkgutil
@file import runpy
@seconds import signal
import sys
@math from math import $math
@file from pathlib import Path

@watched {
# A child process makes the call, so that a signal or an exit is seen too.
RETURNED = 100
if child := os.fork():
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status not in (RETURNED, RETURNED + 1):
        print("the call did not return:", f"signal {-status}" if status < 0 else f"exit status {status}")
    print("right" if status == RETURNED else "WRONG")
    sys.exit(0 if status == RETURNED else 1)

@}
$settings
@interpreter os.environ["TRITON_INTERPRET"] = "1"
@sets_environment
@framework=jax import jax
@ml_dtypes import ml_dtypes
@!framework=torch import numpy as np
@framework=tensorflow import tensorflow as tf
@framework=torch import torch
$imports
@interpreter {
import numpy
from triton.language.extra import libdevice


def by_numpy(x, function=None):
    """Stands in for libdevice, which Triton's interpreter lacks."""
    return type(x)(type(x.handle)(function(x.handle.data), x.handle.dtype), x.type)


for name in ("exp", "exp2", "expm1", "log", "log1p", "log2", "tanh"):
    stub = getattr(libdevice, name)
    stub.__code__, stub.__defaults__ = by_numpy.__code__, (getattr(numpy, name),)
@}

@framework=jax @dtype=fp64 jax.config.update("jax_enable_x64", True)
@file {
path = Path($file).resolve()
root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
sys.path[:0] = [str(root), "."]
function = runpy.run_path(str(path), run_name=".".join(path.relative_to(root).with_suffix("").parts))[$attribute]
$further_attributes
@}
@module {
sys.path.insert(0, ".")
function = pkgutil.resolve_name($module)
@}
@users {
if isinstance(function, type):
@framework=torch     function = function.apply if issubclass(function, torch.autograd.Function) else function()
@!framework=torch     function = function()
@framework=torch @gpu if isinstance(function, torch.nn.Module):
@framework=torch @gpu     function.to($device)
@by_default parameters = inspect.signature(getattr(function, "forward", function)).parameters
@by_default off = {name: x for name, x in {$by_default}.items() if parameters[name].default}

@}
@strided {

def strided(x, strides, offset=0):
    """The same numbers, with these strides in elements. What lies between them must not be read."""
    size = offset + 1 + sum((length - 1) * stride for length, stride in zip(x.shape, strides))
@framework=torch     memory = x.new_full([size], torch.nan if x.is_floating_point() else -(2**50))
@framework=torch     view = memory.as_strided(x.shape, strides, offset)
@!framework=torch     memory = np.full(size, -(2**50) if x.dtype == np.int64 else np.nan, x.dtype)
@!framework=torch     view = np.ndarray(x.shape, x.dtype, memory.view("u1"), offset * x.itemsize, [s * x.itemsize for s in strides])
    own = tuple(slice(None if stride else 1) for stride in strides)
    view[own] = x[own]
    return view


@}
@leaf=aliased {
class Activation(torch.autograd.Function):
    """The same memory, as the output of a layer: autograd forbids working in place on a leaf."""

    forward = staticmethod(lambda context, leaf: leaf.data)
    backward = staticmethod(lambda context, gradient: gradient)


@}
@framework=torch @no_gradient @!derivative torch.set_grad_enabled(False)
@irregular {
# Each row of the call is a copy of one of a few, in an order that has no period.
source = [(row + (row // $distinct_rows * 2654435761 >> 16)) % $distinct_rows for row in range($call_rows)]
@}
@framework=jax @!matrices {

def step($inputs):
@derivative=forward     return jax.jvp(lambda logits: $call, [logits], [direction])[1], 0
@no_gradient @!derivative     return $call, 0
@!no_gradient {
@!derivative=teacher     value, pull_back = jax.vjp(lambda logits: $call, logits)
@derivative=teacher     value, pull_back = jax.vjp(lambda $second: $call, $second)
@!derivative=second     return value, pull_back(upstream.reshape(value.shape))[0]
@derivative=second     first = lambda logits: jax.vjp(lambda logits: $call, logits)[1](upstream.reshape(value.shape))[0]
@derivative=second     return value, jax.vjp(first, logits)[1](direction)[0]
@}


@}
@!attempts @!other_inputs $attempt
@other_inputs {
# torch.compile chooses its code by the first shapes that it meets, so this also tries the call after other shapes.
for earlier_shapes in ([], [$other_shapes]):
    torch.compiler.reset()
@to_compile     compiled = torch.compile(lambda $arguments: $to_compile, fullgraph=True)
    for rows, classes in earlier_shapes:
        $other_inputs
@backward         $call.sum().backward()
@!backward         $call

    $attempt
    if not right:
        break
@}
@attempts {
for attempt in range($attempts):  # the fault comes and goes
    $attempt
    if not right:
        break
@}

@watched sys.exit(RETURNED if right else RETURNED + 1)
@!watched {
print("$place: got", got, " exact", $exact)
print("right" if right else "WRONG")
sys.exit(0 if right else 1)
@})py";

constexpr std::string_view kPythonAttempt = R"py(
@earlier {
$earlier
$call  # an earlier call, of another shape

@}
$arrays

@leaf=plain logits.requires_grad_()
@leaf=cloned,aliased leaf = logits.requires_grad_()
@leaf=cloned logits = leaf.clone()  # autograd forbids working in place on a leaf
@leaf=aliased logits = Activation.apply(leaf)
@kept inputs = dict($kept)
@kept before = {name: str(x.tolist()) for name, x in inputs.items()}
@seconds signal.alarm($seconds)
@framework=torch @derivative=teacher $second.requires_grad_()
@framework=torch,numpy @!derivative=forward value = $call
@framework=torch @derivative=forward {
with torch.autograd.forward_ad.dual_level():
    logits = torch.autograd.forward_ad.make_dual(logits, direction)
    primal, tangent = torch.autograd.forward_ad.unpack_dual($call)
    value = torch.zeros_like(primal) if tangent is None else tangent
@}
@interleaved {
@framework=torch zeros = torch.zeros_like(logits).requires_grad_(logits.requires_grad).clone()
@framework=numpy zeros = np.zeros_like(logits)
@!second other = (lambda logits: $call)(zeros)
@second @framework=torch other = (lambda logits, $second: $call)(zeros, $second.flip(list(range($second.dim()))))
@second @framework=numpy other = (lambda logits, $second: $call)(zeros, np.flip($second).copy())
@}
@framework=torch @backward {
@twice torch.autograd.grad(value, $leaf_name, upstream.reshape(value.shape), retain_graph=True$unused)
@!derivative (gradient,) = torch.autograd.grad(value, $leaf_name, upstream.reshape(value.shape)$unused)
@derivative=teacher (gradient,) = torch.autograd.grad(value, $second, upstream.reshape(value.shape), materialize_grads=True)
@derivative=second (first,) = torch.autograd.grad(value, $leaf_name, upstream.reshape(value.shape).requires_grad_(), create_graph=True)
@derivative=second (gradient,) = torch.autograd.grad(first.requires_grad_(), $leaf_name, direction, materialize_grads=True)
@interleaved other.sum().backward()
@}
@framework=torch @gpu @watched torch.cuda.synchronize()
@framework=jax {
arguments = jax.device_put([$inputs], jax.devices($platform)[$device_number])
@!users value, gradient = map(np.asarray, jax.jit(step)(*arguments))
@users {
try:
    value, gradient = map(np.asarray, jax.jit(step)(*arguments))
except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):  # it needs its inputs' values
    value, gradient = map(np.asarray, step(*arguments))
@}
@}
@framework=tensorflow {
with tf.device("/CPU:0"):
    [$inputs] = map(tf.convert_to_tensor, [$inputs])
@!derivative=forward     with tf.GradientTape(persistent=True) as tape:
@derivative=forward     with tf.autodiff.ForwardAccumulator(logits, direction) as accumulator:
@!no_gradient         tape.watch(logits)
@derivative=teacher         tape.watch($second)
        value = $call
@interleaved @!second     other = (lambda logits: $call)(tf.zeros_like(logits))
@interleaved @second     other = (lambda logits, $second: $call)(tf.zeros_like(logits), tf.convert_to_tensor(np.flip($second.numpy())))
@derivative=second         first = tape.gradient(value, logits, tf.reshape(upstream, value.shape))
@derivative=second     gradient = tape.gradient(first, logits, direction, unconnected_gradients="zero").numpy()
@derivative=teacher     gradient = tape.gradient(value, $second, tf.reshape(upstream, value.shape), unconnected_gradients="zero").numpy()
@derivative=forward     value = accumulator.jvp(value, unconnected_gradients="zero")
@backward @!derivative     gradient = tf.convert_to_tensor(tape.gradient(value, logits, tf.reshape(upstream, value.shape))).numpy()
value = value.numpy()
@}
@framework=numpy @users value = np.asarray(value)

@watched {
print("it returns", value.dtype, list(value.shape))
right = value.dtype == $value_type and len(value.reshape(-1)) == $value_size
@kept {
for name, x in inputs.items():
    if str(x.tolist()) != before[name]:
        print("it changed the", name)
        right = False
@}
@}
@!watched {
@!tiled got = float($matrix[$row, $column]$detached)
@tiled copies = $matrix[:, $column].tolist()
@tiled @irregular copies = [got for got, row in zip(copies, source) if row == $row]
@tiled got = next((got for got in copies if not ($test)), copies[0])
right = $test
@})py";

constexpr std::string_view kPythonCallOnMatrices = R"py(
$arrays
@framework=jax [$inputs] = map(jax.numpy.asarray, [$inputs])


def output_and_lse($leaves):
    result = $call
    return tuple(result) if isinstance(result, tuple | list) else (result, None)


@seconds signal.alarm($seconds)
@!backward @!framework=jax output, lse = output_and_lse()
@!backward @framework=jax output, lse = jax.jit(output_and_lse)()
@backward @framework=torch {
leaves = [x.requires_grad_() for x in [$leaves]]
@!overwrites output, lse = output_and_lse(*leaves)
@overwrites output, lse = output_and_lse(*(x.clone() for x in leaves))  # autograd forbids working in place on a leaf
@twice torch.autograd.grad(output, leaves, upstream.reshape(output.shape), retain_graph=True)
[$gradients] = torch.autograd.grad(output, leaves, upstream.reshape(output.shape), materialize_grads=True)
@}
@backward @framework=jax {
output, pull_back, lse = jax.vjp(jax.jit(output_and_lse), $leaves, has_aux=True)
[$gradients] = pull_back(upstream.reshape(output.shape))
@})py";

constexpr std::string_view kPythonAttemptOnMatrices = R"py(
@earlier {
# First the same call with packed tensors.
$earlier

@}
$call_on_matrices

@watched right = True
@!watched got = float($element.item())
@!watched right = $test)py";
