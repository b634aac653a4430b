"""Checks of a user's own CUDA source, under --emulate."""

import json
import re
import shutil
from pathlib import Path

import pytest
from program import BAD_INPUT, FINDINGS, PASSED, ROOT, UNCHECKED, by_effort, check, explain, kinds, shell, ulpgate

STYLES = ROOT / "tests/zoo/cuda/styles.cu"
FAULTS = ROOT / "tests/zoo/cuda/faults.cu"
SMALL = "--max-rows 3 --max-classes 1100"
DEVICE = "cpu (emulated CUDA)"

# For each planted fault: the misuse of memory, or else what the crash is called.
PLANTED = {
    "misaligned": "misaligned",
    "read-past-end": "out_of_bounds",
    "write-past-shared": "out_of_bounds",
    "short-dynamic": "out_of_bounds",
    "past-own-array": "out_of_bounds",
    "host-pointer": "out_of_bounds",
    "host-reads": "out_of_bounds",
    "freed": "out_of_bounds",
    "unwritten-shared": "uninitialized",
    "absent-lane": "uninitialized",
    "no-barrier": "race",
    "early-reuse": "race",
    "lockstep": "race",
    "blocks-race": "race",
    "early-total": "race",
    "lone-barrier": "a barrier that not all threads reach",
    "lone-shuffle": "a barrier that not all threads reach",
    "many-threads": "an invalid launch",
    "much-shared": "an invalid launch",
    "past-bounds": "an invalid launch",
}

# One thread for each row, around a statement and some declarations of the test's own.
TEMPLATE = """#include <ulpgate/plugin.cuh>
{top}
__global__ void kernel(const float* x, float* y, int n) {{
  x += blockIdx.x * n, y += blockIdx.x * n;
  {statement}
  double top = -INFINITY, sum = 0;
  for (int k = 0; k < n; ++k) top = max(top, x[k]);
  for (int k = 0; k < n; ++k) sum += exp(x[k] - top);
  for (int k = 0; k < n; ++k) y[k] = exp(x[k] - top) / sum;
}}
ULPGATE_PLUGIN(plugin) {{
  ulpgate::add_cuda<float>(plugin, "softmax", [](const ulpgate::Call<float>& call, cudaStream_t) {{
    {launch}(call.logits, call.value, call.classes);
  }}, ULPGATE_VALUE_ONLY);
}}
"""


@pytest.fixture(autouse=True)
def shared_cache(own_folder, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cuda-builds"))


def write(top="", statement="", launch="kernel<<<call.rows, 1>>>", name="kernel.cu"):
    Path(name).write_text(TEMPLATE.format(top=top, statement=statement, launch=launch))
    return Path(name)


def one_row(source, flags="--emulate", variant=None):
    return explain(source, flags, "--op softmax --dtype fp32 --logits=1,2,3", variant=variant)


@pytest.fixture
def shared_builds(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "builds"))


@pytest.mark.usefixtures("shared_builds")
@pytest.mark.parametrize(
    "style", ["tree", "dynamic-tree", "two-levels", "cub", "vectors", "atomics", "warps", "tiles", "pairs"]
)
def test_a_sound_style_passes(style):
    run = check(STYLES, "--emulate --level textbook", by_effort(SMALL, "--max-rows 9", ""), variant=style)
    assert run.status == PASSED, run.out
    assert all(result["device"] == DEVICE and result["logits_checked"] > 1e5 for result in run.results)


def test_the_sound_twin_of_the_faults_passes():
    assert check(FAULTS, "--emulate --max-rows 5", variant="sound").status == PASSED


def assert_found(fault, name, flags):
    (finding,) = check(FAULTS, "--emulate --level textbook", flags, variant=fault).result["findings"]
    assert finding.get("misuse") == name if finding["kind"] == "memory" else name in finding["detail"]
    lines = enumerate(FAULTS.read_text().splitlines(), 1)
    (line,) = (number for number, text in lines if fault in text.partition("//")[2].split())
    assert f"faults.cu:{line}" in re.findall(r"faults.cu:\d+", finding["detail"])


@pytest.mark.usefixtures("shared_builds")
@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_found_at_its_line(fault):
    for seed in range(by_effort(1, 2, 20)):
        limits = "--max-rows 2 --max-classes 13000" if fault == "much-shared" else SMALL
        assert_found(fault, PLANTED[fault], f"{limits} --seed {seed}")


@pytest.mark.full
def test_a_grid_that_is_too_tall_is_found():
    assert_found("tall-grid", "an invalid launch", "--max-classes 2")


def test_a_verdict_says_that_it_was_emulated_and_what_was_left_out():
    run = ulpgate("check", write(), "--emulate --effort quick --json result.json", SMALL)
    assert run.status == PASSED
    assert "it was emulated on the CPU. That cannot show" in run.out
    assert "hard inputs of over 65 rows" in Path("result.json").read_text()


def test_a_finding_is_shown_again_by_the_commands_that_it_offers():
    run = ulpgate("check", FAULTS, "--emulate --effort quick --json FILE", SMALL, variant="no-barrier")
    (command,) = run.again
    assert "--emulate" in command
    for again in (shell(command, "no-barrier"), ulpgate("replay", FAULTS, "--emulate FILE", variant="no-barrier")):
        assert (again.status, "a race" in again.out) == (FINDINGS, True)
    assert ulpgate("replay", FAULTS, "--emulate FILE", variant="sound").status == PASSED


def test_a_baseline_knows_a_fault_after_its_line_has_moved_but_not_another():
    source = Path(shutil.copy(FAULTS, "faults.cu"))
    flags = f"--emulate --baseline baseline.json {SMALL}"
    assert check(source, flags, "--update-baseline", variant="past-own-array").status == PASSED
    source.write_text("\n\n" + source.read_text())
    assert check(source, flags, "--seed 1", variant="past-own-array").status == PASSED
    assert check(source, flags, variant="misaligned").status == FINDINGS


def test_fuzzing_finds_a_fault():
    run = ulpgate(
        "fuzz", FAULTS, "--emulate --op softmax --dtype fp32 --until-finding --jobs 1 --json -", variant="misaligned"
    )
    assert (run.status, kinds(run.result), run.result["device"]) == (FINDINGS, {"memory"}, DEVICE)


def test_a_configuration_can_ask_for_it():
    write()
    Path("ulpgate.toml").write_text(
        '[[check]]\nimplementation = "kernel.cu"\nemulate = true\nmax-rows = 1\nmax-classes = 9\n'
    )
    assert check().result["device"] == DEVICE


@pytest.mark.parametrize(
    ("top", "statement", "launch"),
    [
        ("#define GO(name) name<<<call.rows, 1>>>", "", "GO(kernel)"),
        ("", "", "if (call.rows < 0) return; else ::kernel << < call.rows,\n 64 >> 6 >> >"),
        ("", "", "auto* pointer = kernel; (*pointer)<<<dim3{unsigned(call.rows), 1}, 1>>>"),
        ("__global__ void kernel(double*) {}", "", "kernel<<<call.rows, 1>>>"),
        ('// a<<<b\nconst char* text = R"(x<<<1 __shared__)";\nint many = 1\'000;', "", "kernel<<<call.rows, 1>>>"),
        (
            "__shared__ int outer;\ntemplate <class A, int N> struct Box { A a[N]; };",
            "static volatile __shared__ alignas(8) Box<float, (3 > 2)> a, b[2][3]; __shared__ union { int i; } u;"
            "b[1][2].a[0] = a.a[0] = u.i = outer = 1; if (sizeof b != 24 || b[0][5].a[0] != 1) __trap();",
            "kernel<<<call.rows, 1>>>",
        ),
        (
            '#include <mma.h>\n__device__ void unused() { asm volatile("cp.async.commit_group;"); }',
            'float p; asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(p) : "f"(3.F));'
            "if (p != 8 || __CUDA_ARCH__ < 800) __trap();",
            "kernel<<<call.rows, 1>>>",
        ),
        (
            "",
            "extern __shared__ float all[]; all[20000] = 0;",
            "cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 99000);"
            "kernel<<<call.rows, 1, 99000>>>",
        ),
    ],
    ids=["macro", "spaces", "pointer", "overloads", "literals", "declarations", "ptx", "opt-in"],
)
def test_cuda_as_people_write_it_runs(top, statement, launch):
    run = one_row(write(top, statement, launch))
    assert run.status == PASSED, run.out + run.err


@pytest.mark.parametrize(
    ("top", "statement", "line", "name"),
    [
        ("#include <thrust/reduce.h>", "", 2, "thrust/reduce.h"),
        ("#include <cufft.h>", "", 2, "cufft.h"),
        ("#include <mma.h>", "nvcuda::wmma::fill_fragment(x, 0);", 5, "nvcuda::wmma::fill_fragment"),
        ("#include <cub/cub.cuh>", "using Sort = cub::BlockRadixSort<int, 1, 1>;", 5, "cub::BlockRadixSort"),
        ("", "n = __dp4a(1, n, 0);", 5, "__dp4a"),
        ("", "y[0] = erfinvf(0);", 5, "erfinvf"),
        ("", "n /= n - blockDim.x * n;", 5, "division by zero"),
        ("", 'asm volatile("cp.async.commit_group;");', 5, "cp.async.commit_group"),
        ("#include <cooperative_groups.h>", "cooperative_groups::this_grid().sync();", 5, "the whole grid"),
        ("__device__ int flag;", "while (n == 3 && atomicAdd(&flag, 0) == 0);", 5, "waits for another"),
        ("", "y = new float[n];", 5, "malloc or new"),
    ],
)
def test_what_is_not_emulated_is_refused_by_name_and_line(top, statement, line, name):
    run = check(write(top, statement), "--emulate", SMALL)
    assert run.status == UNCHECKED, run.out + run.err
    assert re.search(f"kernel.cu:{line}: not emulated: .*{name}", run.result["reason"])
    assert "--max-rows" not in run.result["reason"]


SOUND = {
    "memset": "__shared__ float s[8]; if (t == 0) memset(s, 0, sizeof s); __syncthreads(); n += s[t % 8];",
    "shift-by-32": "n = __shfl_sync((1U << blockDim.x) - 1, n, 0);",
    "reconverging": "if (t < 9) __syncwarp(511); if (__activemask() != ~0U) __trap();",
    "array-in-struct": "__shared__ struct { int a[4][8]; } s; s.a[0][t] = t;",
    "declared-twice": "extern __shared__ float d[]; extern __shared__ float d[];",
    "volatile-half": "__shared__ half s[32]; volatile half* v = s; v[t] = half(t); half h = v[t]; h++;"
    "if (float(__nv_bfloat16(h)) != t + 1 || __hisinf(cuda::std::numeric_limits<half>::infinity()) != 1) __trap();",
}
FAULTY = {
    "struct-by-value": (
        "__shared__ float2 s[33]; s[t] = s[32] = {}; __syncthreads(); s[t] = add(s[t], s[t + 1]);",
        "race",
    ),
    "vector-by-value": ("n += add(((const float2*)x)[2], {}).x > 99;", "out of bounds"),
    "zeroed-total": ("__shared__ float s; if (t == 0) s = 0; atomicAdd(&s, 1);", "race"),
    "halves-of-a-word": ("__shared__ half s[2]; if (t == 0) s[0] = n, s[1] = t; else n += __hisnan(s[0]);", "race"),
    "maximum-of-absent-lanes": ("if (t > 4) return; y[0] = fmaxf(1, __shfl_sync(~0U, 1.F, 9));", "never set"),
    "own-array": ("__shared__ int s[7]; s[0] = 0;\nint v[7]{}; v[n + 4] = 1; n += v[n];", "index 7"),
}


def in_one_warp(statement):
    top = "#include <cub/cub.cuh>\n__device__ __noinline__ float2 add(float2 a, float2 b) { return {a.x + b.x + 1}; }"
    return one_row(write(top, f"int t = threadIdx.x; {statement} if (t > 0) return;", "kernel<<<call.rows, 32>>>"))


def test_what_a_gpu_takes_is_no_finding():
    run = in_one_warp("\n".join(f"{{ {statement} }}" for statement in SOUND.values()))
    assert run.status == PASSED, run.out + run.err


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_in_another_form_is_found(name):
    statement, words = FAULTY[name]
    run = in_one_warp(statement)
    assert (run.status, words in run.out) == (FINDINGS, True), run.out + run.err


def test_a_compile_error_is_at_the_users_own_line():
    launch = "kernel<<<call.rows,\n\n1>>>(call.logits, call.value, call.classes);\nmissing_name"
    run = one_row(write(statement="__shared__ float\nall[3];", launch=launch))
    assert run.status == BAD_INPUT
    assert re.search(r"kernel.cu:17:\d+: error: .*missing_name", run.err)


def test_a_build_is_kept_until_a_header_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "own cache"))
    source = write('#include "limit.h"', "if (n > kLimit) __trap();", name="it's $(a) -kernel.cu")
    Path("limit.h").write_text("constexpr int kLimit = 3;")
    assert one_row(source).status == PASSED
    (built,) = Path("own cache/ulpgate/cuda").iterdir()
    stamp = built.stat()
    assert one_row(source).status == PASSED
    assert [(x.stat().st_ino, x.stat().st_ctime_ns) for x in built.parent.iterdir()] == [
        (stamp.st_ino, stamp.st_ctime_ns)
    ]
    Path("limit.h").write_text("constexpr int kLimit = 2;")
    assert one_row(source).status == FINDINGS


def test_a_file_from_windows_reads_like_any_other():
    source = write(statement="// größer\n y[n] = 0;")
    source.write_bytes(b"\xef\xbb\xbf" + source.read_text().replace("\n", "\r\n").encode("latin-1"))
    assert "kernel.cu:6: an access out of bounds" in json.dumps(one_row(source).json)


def test_clang_is_passed_over(monkeypatch):
    monkeypatch.setenv("CXX", "clang++-19")
    assert_found("misaligned", "misaligned", SMALL)


def test_what_is_missing_is_named(monkeypatch):
    assert "no such file" in one_row("absent.cu").err
    assert "needs CUDA source" in one_row("fixed").err
    if shutil.which("nvidia-smi") is None:
        run = check(write())
        assert (run.status, "--emulate runs it on the CPU" in run.result["reason"]) == (UNCHECKED, True)
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", "nowhere")
    run = check(write(), "--emulate")
    assert (run.status, "needs GCC" in run.result["reason"]) == (UNCHECKED, True)


def test_the_examples_fault_is_found():
    assert "mask" in kinds(check(ROOT / "examples/my_softmax.cu", "--emulate", SMALL).result)
