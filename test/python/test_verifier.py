"""`tilewright check`, against the tools that have the last word: ptxas and LLVM's AMD back end."""

import random
import re
from pathlib import Path

import cross_ptxas
import nvvm_variants
import pytest
import rocdl_variants
from check_command import check, module_of, refusals, tilewright
from nvvm_variants import expand, kernel
from ptxas_verdicts import installed_assemblers, kernels_of, run, valid

HERE = Path(__file__).parent
CASES = sorted((HERE / "target_cases").glob("*.mlir"))


def ops_in(templates):
    return {variant.split()[0] for template in templates for variant in expand(template)}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_a_target_case_gets_the_verdict_of_ptxas(case):
    done = tilewright("check", case)
    if case.name.startswith("ok_"):
        assert (done.returncode, done.stderr) == (0, "")
        assert tilewright("compile", case, "--emit", "sass").returncode == 0
        return
    fault = re.match(r".*:(\d+):\d+: error: (nvvm\.\S+) .*needs .*\nnote: these would", done.stderr)
    assert done.returncode == 1
    assert fault[2] in case.read_text().splitlines()[int(fault[1]) - 1]


def test_every_op_has_a_variant_to_cross():
    assert set(nvvm_variants.op_names("NVVM")) <= ops_in(nvvm_variants.all_templates())
    assert set(rocdl_variants.matrix_ops()) == ops_in(rocdl_variants.all_templates())


@pytest.fixture(scope="module")
def assemblers():
    return installed_assemblers()


@pytest.fixture(scope="module")
def sample():
    """Some variants of each template, and their PTX."""
    draw = random.Random(0)
    choices = [expand(template) for template in nvvm_variants.all_templates()]
    variants = valid([v for some in choices for v in draw.sample(some, min(len(some), 3))])
    assert len(variants) > 300
    return variants, kernels_of(variants)


@pytest.mark.parametrize(
    "chip", ["sm_75", "sm_80", "sm_89", "sm_90a", "sm_100f", "sm_103a", "sm_110a", "sm_120a"]
)
def test_a_sample_of_variants_agrees_with_ptxas(chip, assemblers, sample):
    assert list(cross_ptxas.disagreements(assemblers, chip, *sample)) == []


def test_the_lowest_versions_are_those_of_ptxas(assemblers):
    for chip, ptxas in cross_ptxas.judges(assemblers).items():
        versions = cross_ptxas.versions_for(ptxas, chip)
        assert not ptxas.errors(chip, versions[0], ".entry k() {ret;}"), chip
        # ptxas takes these two before the versions that the ISA gives for them.
        if chip not in ("sm_50", "sm_88"):
            earlier = ptxas.versions[ptxas.versions.index(versions[0]) - 1]
            assert "does not support" in ptxas.errors(chip, earlier, ".entry k() {ret;}"), chip


def llvm_compiles(variants, chip):
    text = "\n".join(kernel(f"v{i}", v, "rocdl.kernel") for i, v in enumerate(variants))
    code = run("mlir-translate-22 --mlir-to-llvmir", text)
    assert code.returncode == 0, code.stderr
    command = f"llc-22 -O1 -mtriple=amdgcn-amd-amdhsa -mcpu={chip} -filetype=obj -o /dev/null"
    return run(command, code.stdout).returncode == 0


@pytest.mark.parametrize("chip", ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201", "gfx1250"])
def test_amd_matrix_ops_agree_with_llvm(chip, request):
    variants = [v for template in rocdl_variants.all_templates() for v in expand(template)]
    (lines,) = refusals(module_of(variants, "rocdl.kernel"), [f"rocm:{chip}"]).values()
    refused = [variants[line - 2] for line in lines]
    accepted = [variant for variant in variants if variant not in refused]
    assert accepted
    assert llvm_compiles(accepted, chip)
    if not request.config.getoption("full"):  # LLVM stops at the first, so each takes a process.
        refused = random.Random(0).sample(refused, 4)
    assert [variant for variant in refused if llvm_compiles([variant], chip)] == []


def dpas(a, b, d, m, n, k, rows=8):
    sums = f"v{rows}{d.replace('s32', 'i32')}"
    return (
        f"xevm.mma %v8i16, %v8i32, %{sums} {{shape = <m = {m}, n = {n}, k = {k}>,"
        f" types = <d = {d}, a = {a}, b = {b}, c = {d}>}} : (@*) -> @r"
        f" => {nvvm_variants.type_of(sums)}"
    )


def test_intel_matrix_ops_have_the_forms_of_dpas():
    verdicts = {
        dpas("f16", "f16", "f32", 8, 16, 16): None,
        dpas("s8", "u8", "s32", 8, 16, 32): None,
        dpas("f16", "f16", "f32", 8, 16, 32): "k = 16",
        dpas("f16", "f16", "f32", 8, 8, 16): "n = 16",
        dpas("f16", "bf16", "f32", 8, 16, 16): "needs inputs",
        dpas("s8", "s8", "f32", 8, 16, 32): "sums of s32",
        dpas("f16", "f16", "f32", 4, 16, 16): "4 elements",
    }
    for lines in refusals(module_of(verdicts, "gpu.kernel"), ["xe:pvc", "xe:bmg"]).values():
        for line, reason in enumerate(verdicts.values(), 2):
            assert reason in lines[line] if reason else line not in lines


def test_all_faults_come_at_once_with_the_targets_that_would_do():
    module = module_of(["nvvm.elect.sync -> @r => i1", "nvvm.exit", "nvvm.wgmma.fence.aligned"])
    text = re.sub(r".*:(\d):\d+:", r"\1:", check(module, "cuda:sm_80", "cuda:sm_90+ptx78").stderr)
    assert sorted(re.findall(r".*\nnote: .*", text)) == [
        "2: error: nvvm.elect.sync needs PTX 8.0 (+ptx80) or later, but the target is"
        " cuda:sm_90+ptx78\nnote: these would do, without +ptx78: cuda:sm_90 and later",
        "2: error: nvvm.elect.sync needs sm_90 or later, but the target is cuda:sm_80\n"
        "note: these would do: cuda:sm_90 and later",
        "4: error: nvvm.wgmma.fence.aligned needs sm_90a, but the target is cuda:sm_80\n"
        "note: these would do: cuda:sm_90a",
        "4: error: nvvm.wgmma.fence.aligned needs sm_90a, but the target is cuda:sm_90+ptx78\n"
        "note: these would do, without +ptx78: cuda:sm_90a",
    ]


def test_an_op_is_judged_by_what_it_is_lowered_to():
    module = """gpu.module @m {
      gpu.func @k(%from: memref<8xf32>, %to: memref<8xf32, 3>, %i: index) kernel {
        %copy = nvgpu.device_async_copy %from[%i], %to[%i], 4 : memref<8xf32> to memref<8xf32, 3>
        gpu.return
      }
    }"""
    assert refusals(module, ["cuda:sm_75", "cuda:sm_80"]) == {
        "cuda:sm_75": {3: "nvvm.cp.async.shared.global needs sm_80 or later"},
        "cuda:sm_80": {},
    }


def test_inline_ptx_is_read_past_comments_labels_and_guards():
    def refused(text):
        module = module_of([f'nvvm.inline_ptx "{text}"'])
        return refusals(module, ["cuda:sm_80"])["cuda:sm_80"].get(2, "")

    assert "elect.sync" in refused("{ .reg .pred p; /* ; */ again: @!p elect.sync _|p, -1; }")
    assert not refused(r"// elect.sync;\n { elect: bra elect; } /* ; wgmma.fence */")


def launching(block=(32, 1, 1), cluster=None, declared=4, dynamic=0):
    """The kernel is on line 2, and its launch on line 12. Its callee uses the array."""
    sizes = [*block, *(cluster or [1] * 3)]
    constants = " ".join(f"%n{i} = arith.constant {n} : index" for i, n in enumerate(sizes))
    clusters = "clusters in (%n3, %n4, %n5)" if cluster else ""
    return f"""module attributes {{gpu.container_module}} {{ gpu.module @m {{
      gpu.func @k() kernel {{ llvm.call @touch() : () -> () gpu.return }}
      llvm.mlir.global internal @unused() {{addr_space = 3 : i32}} : !llvm.array<999999 x i8>
      llvm.mlir.global internal @array() {{addr_space = 3 : i32}} : !llvm.array<{declared} x i8>
      llvm.func @touch() {{
        %array = llvm.mlir.addressof @array : !llvm.ptr<3>
        %byte = llvm.load volatile %array : !llvm.ptr<3> -> i8
        llvm.return
      }} }}
      func.func @main() {{
        {constants} %bytes = arith.constant {dynamic} : i32
        gpu.launch_func @m::@k {clusters} blocks in (%n3, %n4, %n5) threads in (%n0, %n1, %n2)
            dynamic_shared_memory_size %bytes
        return
      }} }}"""


@pytest.mark.parametrize(
    ("module", "line", "reason", "refusing", "accepting"),
    [
        ({"block": (64, 32, 1)}, 12, "64x32x1 threads", "cuda:sm_80 rocm:gfx942 xe:pvc", ""),
        ({"block": (1, 1, 128)}, 12, "1024x1024x64", "cuda:sm_80", "rocm:gfx942"),
        ({"cluster": (2, 1, 1)}, 12, "has clusters", "cuda:sm_89", "cuda:sm_90"),
        ({"cluster": (4, 4, 1)}, 12, "the chip's 8", "cuda:sm_120", "cuda:sm_100"),
        ({"declared": 49153}, 2, "needs dynamic", "cuda:sm_80 cuda:sm_100f", "cuda:sm_90a xe:bmg"),
        ({"declared": 65537}, 2, "65537 bytes", "rocm:gfx942", "rocm:gfx950"),
        ({"declared": 1024, "dynamic": 100353}, 12, "101377 bytes", "cuda:sm_86", "cuda:sm_80"),
        ({"declared": 1024, "dynamic": 100352}, 0, "", "", "cuda:sm_86"),
    ],
)
def test_sizes_are_held_to_the_chips_limits(module, line, reason, refusing, accepting):
    refused = refusals(launching(**module), refusing.split() + accepting.split())
    assert all(reason in refused[target][line] for target in refusing.split())
    assert not any(refused[target] for target in accepting.split())


def test_the_limits_on_static_shared_memory_are_those_of_ptxas(assemblers):
    text = ".shared .b8 s[999999]; .entry k() {.reg .b32 r; ld.volatile.shared.b32 r, [s]; ret;}"
    ptxas = assemblers[0]
    for chip in cross_ptxas.judges([ptxas]):
        limit = cross_ptxas.records()[chip]["static_shared_bytes"]
        assert f"{limit:#x} max" in ptxas.errors(chip, ptxas.versions[-1], text), chip


@pytest.mark.parametrize(
    ("option", "header"), [("", "8.6\n.target sm_101a"), ("+ptx90", "9.0\n.target sm_110a")]
)
def test_sm_101_compiles_under_either_name(option, header):
    arguments = ["compile", "-", "-x", "mlir", "-t", f"cuda:sm_101a{option}", "--emit"]
    module = module_of(["nvvm.tcgen05.wait <load>"])
    assert f".version {header}\n" in tilewright(*arguments, "ptx", text=module).stdout
    assert "EXIT" in tilewright(*arguments, "sass", text=module).stdout


def test_a_chip_that_ptxas_has_dropped_says_what_it_needs():
    arguments = ["compile", "-", "-x", "mlir", "-t", "cuda:sm_70", "--emit"]
    module = module_of(["nvvm.nanosleep %i32"])
    assert ".version 6.2\n.target sm_70\n" in tilewright(*arguments, "ptx", text=module).stdout
    assert "sm_70, which needs CUDA 12" in tilewright(*arguments, "sass", text=module).stderr


def test_the_tables_in_the_docs_are_current():
    page = (HERE.parents[1] / "docs" / "targets.md").read_text()
    assert page.endswith("## Records\n\n" + tilewright("targets", "--markdown").stdout)
