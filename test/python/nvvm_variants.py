"""Variants of every NVVM op, for crossing with ptxas. They say nothing of what a chip can run.

In a template, `a|b` between backquotes is a choice. A value is named after its type: %f32, %v2f16,
%p3 for a pointer to address space 3, and %i32_7 for the constant 7. @0 is the type of the first
value, and @* that of all. The result has the type after `=>`, which @r repeats. Combinations that
MLIR's own verifier refuses are dropped later.
"""

import itertools
import re
from pathlib import Path

SCOPE = "scope = #nvvm.mem_scope<`cta|cluster`>"
ORDER = f"{{{SCOPE}, relaxed = `false|true`}}"
HINT = "`|l2_cache_hint = %i64`"
GROUP = "#nvvm.cta_group<`cta_1|cta_2`>"
RELU = "relu = `false|true`"
ROUND = "rnd = #nvvm.fp_rnd_mode<`{}`>, sat = #nvvm.sat_mode<`none|satfinite`>".format
BOX = "box[`%i32, %i32|%i32, %i32, %i32|%i32, %i32, %i32, %i32, %i32`]"
IM2COL = "`|im2col[%i16]|im2col[%i16, %i16]`"
LOAD_MODE = "mode = #nvvm.tma_load_mode<`tile|im2col|im2col_w|im2col_w_128|tile_gather4`>"
STORE_MODE = "mode = #nvvm.tma_store_mode<`tile|im2col|tile_scatter4`>"
TCGEN_OPERANDS = "%p6, `%i64|%p6`, %i64, %i32, %i1"
TCGEN_KIND = "kind = #nvvm.tcgen05_mma_kind<`f16|tf32|f8f6f4|i8`>"
TCGEN_SCALED = (
    "{kind = #nvvm.block_scale_kind<`mxf8f6f4|mxf4|mxf4nvf4`>, ctaGroup = #nvvm.cta_group<cta_1>,"
    " blockScale = #nvvm.tcgen05_mma_block_scale<`default|block16|block32`>}"
)
TCGEN_SHAPE = "#nvvm.tcgen05_ldst_shape<shape_`32x32b|16x64b|16x128b|16x32bx2`>"
MATRIX = (
    "layout = #nvvm.mma_layout<`row|col`>,"
    " eltType = #nvvm.ld_st_matrix_elt_type<`b16|b8|b8x16.b6x16_p32|b8x16.b4x16_p64`>,"
    " shape = #nvvm.ld_st_matrix_shape<`m = 8, n = 8|m = 8, n = 16|m = 16, n = 8|m = 16, n = 16`>"
)
ENVREGS = "|".join(map(str, range(32)))

TEMPLATES = f"""
read.ptx.sreg.`tid|ntid|ctaid|nctaid`.`x|y|z` : @r => i32
read.ptx.sreg.`clusterid|nclusterid|cluster.ctaid|cluster.nctaid`.`x|y|z` : @r => i32
read.ptx.sreg.cluster.`ctarank|nctarank` : @r => i32
read.ptx.sreg.`laneid|warpsize|warpid|nwarpid|smid|nsmid|gridid|clock|globaltimer.lo` : @r => i32
read.ptx.sreg.lanemask.`eq|le|lt|ge|gt` : @r => i32
read.ptx.sreg.`total|dynamic|aggr`.smem.size : @r => i32
read.ptx.sreg.`clock64|globaltimer` : @r => i64
read.ptx.sreg.envreg`{ENVREGS}` : @r => i32
`exit|breakpoint|barrier0|pmevent id = 1|pmevent mask = 5`
inline_ptx "`exit|griddepcontrol.wait|cp.async.wait_all`;"
nanosleep %i32
rcp.approx.ftz.f %f32 : @r => f32
prmt #nvvm.permute_mode<`default|f4e|rc8`> %i32, %i32`|, %i32` : @r => i32
dot.accumulate.4way %v4i8 <`signed|unsigned`>, %v4i8 <signed>, %i32 : @0, @1 => i32
dot.accumulate.2way %v2i16 <signed>, %v4i8 <unsigned>, %i32 {{b_hi = true}} : @0, @1 => i32
bar.warp.sync %i32 : i32
barrier `|id = %i32|id = %i32 number_of_threads = %i32`
barrier #nvvm.reduction<`popc|and|or`> %i32 -> @r => i32
barrier.arrive `|id = %i32` number_of_threads = %i32
shfl.sync `bfly|up|down|idx` %i32, %i32, %i32, %i32 : i32 -> @r => i32
shfl.sync up %i32, %f32, %i32, %i32 {{return_value_and_is_valid}} : @1 -> @r \
=> !llvm.struct<(f32, i1)>
vote.sync `any|all|uni|ballot` %i32, %i1 -> @r => `i1|i32`
match.sync `any|all` %i32, `%i32|%i64` : @1 -> @r => `i32|!llvm.struct<(i32, i1)>`
redux.sync `add|and|max|min|or|umax|umin|xor` %i32, %i32 : @0 -> @r => i32
redux.sync `fmin|fmax` %f32, %i32 `|{{abs = true}}|{{nan = true}}` : @0 -> @r => f32
elect.sync `|%i32` -> @r => i1
setmaxregister `increase|decrease` 64
griddepcontrol `wait|launch_dependents`
cluster.`arrive|arrive.relaxed|wait` `|{{aligned}}`
mapa `%p0|%p3`, %i32 : @0 -> @r => `!llvm.ptr|!llvm.ptr<7>`
clusterlaunchcontrol.try.cancel `|multicast,` %p3, %p3
clusterlaunchcontrol.query.cancel query = `is_canceled|get_first_cta_id_x`, %i128 : @r => `i1|i32`
memory.barrier #nvvm.mem_scope<`cta|cluster|gpu|sys`>
fence.`sc.cluster|mbarrier.init`
fence.`|proxy.`sync_restrict {{order = #nvvm.mem_order<`acquire|release`>}}
fence.proxy {{kind = #nvvm.proxy_kind<`alias|async|async.global`>}}
fence.proxy {{kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<`cta|cluster`>}}
fence.proxy.acquire #nvvm.mem_scope<`cta|cluster|gpu|sys`> %p0, %i32_128
fence.proxy.release #nvvm.mem_scope<`cta|cluster|gpu|sys`>
mbarrier.init `%p0|%p3`, %i32`|, predicate = %i1` : @*
`mbarrier.inval|cp.async.mbarrier.arrive` `%p0|%p3` : @0
cp.async.mbarrier.arrive `%p0|%p3` {{noinc = true}} : @0
mbarrier.`expect_tx|complete_tx` `%p3|%p7`, %i32 {{{SCOPE}}} : @*
mbarrier.`arrive|arrive_drop` `%p0|%p3``|, %i32` {ORDER} : @0 -> @r => i64
mbarrier.`arrive|arrive_drop` `%p3|%p7``|, %i32` {ORDER} : @0
mbarrier.`arrive|arrive_drop`.nocomplete `%p0|%p3`, %i32 : @* -> @r => i64
mbarrier.`arrive|arrive_drop`.expect_tx `%p0|%p3`, %i32 {ORDER} : @* -> @r => i64
mbarrier.`arrive|arrive_drop`.expect_tx `%p3|%p7`, %i32 {ORDER} : @*
mbarrier.arrive.expect_tx `%p0|%p3`, %i32, predicate = %i1 : @*
mbarrier.`test.wait|try_wait` `%p0|%p3`, `%i64|%i32` {ORDER} : @* -> @r => i1
mbarrier.try_wait %p3, `%i64|%i32`, %i32 {ORDER} : @* -> @r => i1
mbarrier.try_wait.parity `%p0|%p3`, %i32, %i32 : @*
prefetch level = `L1|L2|L1 uniform`, `|evict_priority = evict_last,` `%p0|%p1|%p5` : @0
prefetch tensormap `|in_param_space`, `%p0|%p4``|, predicate = %i1` : @*
st.bulk `%p0|%p3`, size = %i64 : @0
cp.async.shared.global %p3, %p1, `4|8|16`, cache = `ca|cg``|, %i32` : @*
cp.async.`commit.group|wait.group 0|bulk.commit.group|bulk.wait_group 0|bulk.wait_group 1 {{read}}`
cp.async.bulk.prefetch %p1, %i32 {HINT} : @0
cp.async.bulk.shared.cluster.global `%p3|%p7`, %p1, %p3, %i32 `|multicast_mask = \
%i16` {HINT} : @0, @1
cp.async.bulk.shared.cluster.shared.cta %p7, %p3, %p3, %i32 : @0, @1
cp.async.bulk.global.shared.cta %p1, %p3, %i32 {HINT} `|byte_mask = %i16` : @0, @1
cp.async.bulk.tensor.shared.cluster.global %p7, %p0, %p3, {BOX} {IM2COL} `|multicast_mask = %i16` \
{{{LOAD_MODE}`|, group = #nvvm.cta_group<cta_1>|, group = #nvvm.cta_group<cta_2>`}} : @0, @1
cp.async.bulk.tensor.shared.cluster.global %p3, %p0, %p3, {BOX} {IM2COL} \
{{{LOAD_MODE}, isCTAOnly = true}} : @0, @1
cp.async.bulk.tensor.shared.cluster.global `%p3|%p7`, %p0, %p3, box[%i32, %i32] \
`|multicast_mask = %i16` {HINT} predicate = %i1 : @0, @1
cp.async.bulk.tensor.global.shared.cta %p0, %p3, {BOX} `|, predicate = %i1` \
{{{STORE_MODE}}} : @0, @1
cp.async.bulk.tensor.prefetch %p0, {BOX} {IM2COL} {{{LOAD_MODE}}} : @0
cp.async.bulk.tensor.reduce %p0, %p3, {BOX} \
{{redKind = #nvvm.tma_redux_kind<`add|xor`>, {STORE_MODE}}} : @0, @1
convert.float.to.tf32 %f32 {{{ROUND("rn|rz|rna")}, {RELU}}} => i32
convert.f32x2.to.f16x2 %f32, %f32`|, %i32` {{{ROUND("rn|rz|rs")}, {RELU}}} : @r => vector<2xf16>
convert.f32x2.to.bf16x2 %f32, %f32`|, %i32` {{{ROUND("rn|rz|rs")}, {RELU}}} : @r => vector<2xbf16>
convert.f32x2.to.f8x2 %f32, %f32 {{{ROUND("rn|rz|rp")}, {RELU}}} \
: @r (`f8E4M3FN|f8E5M2|f8E8M0FNU`) => i16
convert.f32x2.to.f6x2 %f32, %f32 {{{RELU}}} : @r (`f6E2M3FN|f6E3M2FN`) => i16
convert.f32x2.to.f4x2 %f32, %f32 {{{RELU}}} : @r (f4E2M1FN) => i8
convert.f16x2.to.f8x2 %v2f16 {{{RELU}}} : @0 -> @r (`f8E4M3FN|f8E5M2`) => i16
convert.bf16x2.to.f8x2 %v2bf16 {{{ROUND("rz|rp")}}} : @0 -> @r (f8E8M0FNU) => i16
convert.f8x2.to.f16x2 %v2i8 {{{RELU}}} : @0 (`f8E4M3FN|f8E5M2`) -> @r => vector<2xf16>
convert.f8x2.to.bf16x2 %v2i8 : @0 (f8E8M0FNU) -> @r => vector<2xbf16>
convert.f6x2.to.f16x2 %v2i8 {{{RELU}}} : @0 (`f6E2M3FN|f6E3M2FN`) -> @r => vector<2xf16>
convert.f4x2.to.f16x2 %i8 {{{RELU}}} : @0 (f4E2M1FN) -> @r => vector<2xf16>
convert.f32x4.to.f8x4 %v4f32, %i32 : @0 -> @r (`f8E4M3FN|f8E5M2`) => vector<4xi8>
convert.f32x4.to.f6x4 %v4f32, %i32 : @0 -> @r (`f6E2M3FN|f6E3M2FN`) => vector<4xi8>
convert.f32x4.to.f4x4 %v4f32, %i32 : @0 -> @r (f4E2M1FN) => i16
ldmatrix %p3 {{num = 1 : i32, {MATRIX}}} : (@0) -> @r => `i32|!llvm.struct<(i32, i32)>`
stmatrix %p3, %i32`|, %i32` {{{MATRIX}}} : @*
wgmma.`fence.aligned|commit.group.sync.aligned|wait.group.sync.aligned 0`
tcgen05.alloc `%p0|%p3`, %i32 {{group = {GROUP}}} : @*
tcgen05.dealloc %p6, %i32 {{group = {GROUP}}} : @*
tcgen05.relinquish_alloc_permit {{group = {GROUP}}}
tcgen05.`fence <before>|fence <after>|wait <load>|wait <store>`
tcgen05.commit `%p0|%p3``|, multicast_mask = %i16` {{group = {GROUP}}} : @*
tcgen05.shift %p6 {{group = {GROUP}}} : @0
tcgen05.cp %p6, %i64 {{shape = #nvvm.tcgen05_cp_shape<shape_`128x256b|4x256b|32x128b`>, \
multicast = #nvvm.tcgen05_cp_multicast<`none|warpx4`>`|, srcFormat = \
#nvvm.tcgen05_cp_src_fmt<b6x16_p32>`}}
tcgen05.mma_smem_desc (%i32, %i32, %i32, %i8, %i1, %i8) : (@*) -> @r => i64
tcgen05.ld %p6`|, %i64_2` `|pack` {{shape = {TCGEN_SHAPE}}} : @r => vector<2xi32>
tcgen05.st %p6, %v2i32 `|unpack` {{shape = {TCGEN_SHAPE}}} : @1
tcgen05.st %p6, %i32, %i64_2 {{shape = #nvvm.tcgen05_ldst_shape<shape_`16x32bx2|32x32b`>}} : @1
tcgen05.mma %p6, %i64, %i64, %i32, %i1 scale = %i64_1 \
{{{TCGEN_KIND}, ctaGroup = #nvvm.cta_group<cta_1>}} : (@*)
tcgen05.mma.sp {TCGEN_OPERANDS}, %p6 scale = %i64_1 `|mask = %v8i32` \
{{kind = #nvvm.tcgen05_mma_kind<`f16|tf32`>, ctaGroup = #nvvm.cta_group<cta_2>}} : (@*)
tcgen05.mma {TCGEN_OPERANDS} `|mask = %v4i32` \
{{{TCGEN_KIND}, ctaGroup = #nvvm.cta_group<cta_1>`|, aShift`}} : (@*)
tcgen05.mma.sp {TCGEN_OPERANDS}, %p6 `|mask = %v8i32` \
{{{TCGEN_KIND}, ctaGroup = #nvvm.cta_group<cta_2>}} : (@*)
tcgen05.mma.block_scale {TCGEN_OPERANDS}, %p6, %p6 {TCGEN_SCALED} : (@*)
tcgen05.mma.sp.block_scale {TCGEN_OPERANDS}, %p6, %p6, %p6 {TCGEN_SCALED} : (@*)
tcgen05.mma.ws {TCGEN_OPERANDS}`|, %i64` {{{TCGEN_KIND}}} : (@*)
tcgen05.mma.ws.sp {TCGEN_OPERANDS}, %p6`|, %i64` {{{TCGEN_KIND}}} : (@*)
""".strip().splitlines()

# Other ops that some chips lack. Attributes in braces are the kernel's.
LLVM_TEMPLATES = """
{nvvm.cluster_dim = array<i32: 2, 1, 1>}
{nvvm.cluster_max_blocks = 4 : i32}
{nvvm.blocksareclusters, nvvm.cluster_dim = array<i32: 2, 1, 1>, nvvm.reqntid = array<i32: 32>}
llvm.fence syncscope("cluster") seq_cst
llvm.load %p1 atomic `|syncscope("cluster")` acquire {alignment = 4} : @0 -> @r => i32
llvm.store %i32, %p1 atomic `|syncscope("cluster")` release {alignment = 4} : @0, @1
llvm.atomicrmw add %p1, %i32 `|syncscope("cluster")` monotonic : @0, @1 => i32
llvm.load %p7 : @0 -> @r => i32
llvm.store %i32, %p7 : @0, @1
llvm.call_intrinsic "llvm.nvvm.f2tf32.rna"(%f32) : (f32) -> @r => i32
llvm.call_intrinsic "llvm.nvvm.`griddepcontrol.wait|cp.async.wait.all|tcgen05.wait.ld`"() : () -> ()
""".strip().splitlines()

# Instructions that only inline PTX can give. R2 stands for {r, r}, and so on.
PTX_TEMPLATES = """
mma.sync.aligned.m16n8k32.row.col.f32.`e4m3|e5m2`.`e4m3|e5m2`.f32 F4, R4, R2, F4
mma.sync.aligned.m16n8k32.row.col.f16.e4m3.e4m3.f16 R2, R4, R2, R2
mma.sync.aligned.m16n8k16.row.col.f32.e4m3.e5m2.f32 F4, R2, R1, F4
mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.`e4m3|e2m1`.e3m2.f32 F4, R4, R2, F4
mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 D4, D2, D1, D4
mma.sp`|::ordered_metadata`.sync.aligned.m16n8k64.row.col.f32.e4m3.e5m2.f32 F4, R4, R4, F4, r, 0
mma.sp::ordered_metadata.sync.aligned.m16n8k64.row.col.kind::f8f6f4.f32.e3m2.e2m1.f32 \
F4, R4, R4, F4, r, 0
wmma.load.a.sync.aligned.row.m16n16k16.bf16 R4, [l], r
movmatrix.sync.aligned.m8n8.trans.b16 r, r
`tanh.approx.f32 f, f|tanh.approx.f16x2 r, r|ex2.approx.f16 h, h|ex2.approx.ftz.bf16x2 r, r`
`add|mul`.rn.`f16 h, h, h|f16x2 r, r, r|bf16x2 r, r, r|f32x2 l, l, l`
fma.rn.`f16x2 r, r, r, r|bf16x2 r, r, r, r|f32x2 l, l, l, l`
`min|max`.`NaN.f32 f, f, f|f16x2 r, r, r|bf16 h, h, h`
cvt.`rn.bf16.f32 h, f|f32.bf16 f, h|rn.f16.f32 h, f`
`activemask.b32 r|lop3.b32 r, r, r, r, 1|getctarank.u64 r, l`
atom.global.add.`f64 d, [l], d|noftz.f16 h, [l], h|noftz.bf16 h, [l], h`
red.global.add.`f64 [l], d|v4.f32 [l], F4|noftz.f16x2 [l], r|noftz.bf16x2 [l], r`
ld.global.`nc.L2::128B.b32 r|L1::evict_last.b32 r|v8.b32 R8`, [l]
createpolicy.fractional.L2::evict_last.b64 l
st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [r], r, [r]
cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [l], [r], r
tensormap.replace.tile.global_address.global.b1024.b64 [l], l
multimem.ld_reduce.add.u32 r, [l]
tcgen05.ld.red.sync.aligned.32x32b.x2.max.f32 {f, g}, m, [r]
tcgen05.mma.cta_group::1.kind::mxf4.block_scale.scale_vec::2X [r], l, l, r, [r], [r], p
""".strip().splitlines()

BITS = {
    "b1": 1,
    "s4": 4,
    "u4": 4,
    "f16": 16,
    "bf16": 16,
    "tf32": 32,
    "f32": 32,
    "s32": 32,
    "f64": 64,
}
REGISTERS = {"f16": "v2f16", "f32": "f32", "f64": "f64"}


def op_names(dialect):
    header = Path(f"/usr/lib/llvm-22/include/mlir/Dialect/LLVMIR/{dialect}Ops.h.inc").read_text()
    return sorted(set(re.findall(rf'StringLiteral\("({dialect.lower()}\.[^"]+)"', header)))


def type_of(value):
    name = value.partition("_")[0]
    if name.startswith("p"):
        return f"!llvm.ptr<{name[1:]}>"
    return re.sub(r"v(\d+)(.+)", r"vector<\1x\2>", name)


def fragment(elements, element_type, bits=None):
    """The registers that hold one lane's share of a matrix."""
    register_bits = 64 if element_type == "f64" else 32
    count = elements * (bits or BITS.get(element_type, 8)) // 32 // register_bits
    return [REGISTERS.get(element_type, "i32")] * max(count, 1)


def values(registers):
    return ", ".join(f"%{register}" for register in registers)


def struct(registers):
    return f"!llvm.struct<({', '.join(map(type_of, registers))})>"


def mma(op, shape, a, b, c, attributes="", operands="", bits=None):
    """`b` may be a choice among types of one width."""
    m, n, k = shape
    copies = 4 if (m, a) == (8, "f16") else 1  # A warp does four such products at once.
    lhs = fragment(m * k * copies // (2 if ".sp" in op else 1), a, bits)
    rhs, sums = fragment(n * k * copies, a, bits), fragment(m * n * copies, c)
    return (
        f"{op} A[{values(lhs)}] B[{values(rhs)}] C[{values(sums)}] {operands}"
        f" {{shape = #nvvm.shape<m = {m}, n = {n}, k = {k}>,"
        f" multiplicandAPtxType = #nvvm.mma_type<{a}>, multiplicandBPtxType = #nvvm.mma_type<{b}>"
        f"{attributes}}} : ({', '.join(type_of(r[0]) for r in (lhs, rhs, sums))}) -> @r"
        f" => {struct(sums)}"
    )


def mma_templates():
    layouts = ", layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>"
    overflow = ", intOverflowBehavior = #nvvm.mma_int_overflow<`wrapped|satfinite`>"
    population = ", b1Op = #nvvm.mma_b1op<`xor_popc|and_popc`>"
    sparse, ordered = "sparseMetadata[%i32] selector[%i32_0]", "`|, orderedMetadata`"
    # The types, attributes, depths of m8n8, and depths of m16n8, which are doubled if sparse.
    for a, b, c, attributes, small, depths in [
        ("f16", "f16", "f16", "", [4], [8, 16]),
        ("f16", "f16", "f32", "", [4], [8, 16]),
        ("bf16", "bf16", "f32", "", [], [8, 16]),
        ("tf32", "tf32", "f32", "", [], [4, 8]),
        ("f64", "f64", "f64", "", [4], []),
        ("s8", "`s8|u8`", "s32", overflow, [16], [16, 32]),
        ("u4", "`s4|u4`", "s32", overflow, [32], [32, 64]),
        ("b1", "b1", "s32", population, [128], [128, 256]),
    ]:
        for shape in [(8, 8, k) for k in small] + [(16, 8, k) for k in depths]:
            yield mma("mma.sync", shape, a, b, c, layouts + attributes)
        for k in depths if a != "b1" else []:
            yield mma("mma.sp.sync", (16, 8, 2 * k), a, b, c, attributes + ordered, sparse)

    # MLIR's verifier takes these only with half the registers that the instruction has.
    yield mma("mma.sp.sync", (16, 8, 64), "e4m3", "e5m2", "f32", "", sparse, bits=4)

    scales = "scaleA[%i32, %i16_0, %i16_0] scaleB[%i32, %i16_0, %i16_0]"
    for kind, a, b, k, bits, size, form in [
        ("mxf8f6f4", "e4m3", "`e4m3|e5m2|e3m2|e2m3|e2m1`", 32, 8, "x1", "ue8m0"),
        ("mxf4", "e2m1", "e2m1", 64, 4, "x2", "ue8m0"),
        ("mxf4nvf4", "e2m1", "e2m1", 64, 4, "`x2|x4`", "`ue8m0|ue4m3`"),
    ]:
        scaled = (
            f", kind = #nvvm.block_scale_kind<{kind}>, scaleVecSize = #nvvm.scale_vec_size<{size}>,"
            f" blockScaleFormat = #nvvm.block_scale_format<{form}>"
        )
        yield mma("mma.block_scale", (16, 8, k), a, b, "f32", scaled, scales, bits)
        scaled, operands = scaled + ", orderedMetadata", f"{sparse} {scales}"
        yield mma("mma.sp.block_scale", (16, 8, 2 * k), a, b, "f32", scaled, operands, bits)


def wmma_templates():
    shapes = [(16, 16, 16), (32, 8, 16), (8, 32, 16)]
    for (m, n, k), a, c in [
        *itertools.product(shapes, ["f16"], ["f16", "f32"]),
        *itertools.product(shapes, ["s8", "u8"], ["s32"]),
        ((16, 16, 8), "tf32", "f32"),
        ((8, 8, 4), "f64", "f64"),
    ]:
        shape = f"m = {m} : i32, n = {n} : i32, k = {k} : i32"
        row = "#nvvm.mma_layout<row>"
        # Fragments of f16 operands have one size, whatever the shape.
        lhs, rhs = (fragment(512 if a == "f16" else size * k, a) for size in (m, n))
        sums = fragment(m * n, c)
        for name, element, registers in [("a", a, lhs), ("b", a, rhs), ("c", c, sums)]:
            yield (
                f"wmma.load %p3, %i32 {{{shape}, layout = {row}, frag = #nvvm.mma_frag<{name}>,"
                f" eltype = #nvvm.mma_type<{element}>}} : (@0) -> @r"
                f" => {'f64' if registers == ['f64'] else struct(registers)}"
            )
        yield (
            f"wmma.store %p1, %i32, {values(sums)} {{{shape}, layout = {row},"
            f" eltype = #nvvm.mma_type<{c}>}} : @0, {', '.join(map(type_of, sums))}"
        )
        yield (
            f"wmma.mma {values(lhs + rhs + sums)} {{{shape}, layoutA = {row},"
            f" layoutB = #nvvm.mma_layout<col>, eltypeA = #nvvm.mma_type<{a}>,"
            f" eltypeB = #nvvm.mma_type<{c}>}} : (@*) -> @r => {struct(sums)}"
        )


def wgmma_templates():
    for a, b, d, k in [
        ("f16", "f16", "f32", 16),
        ("bf16", "bf16", "f32", 16),
        ("tf32", "tf32", "f32", 8),
        ("e4m3", "`e4m3|e5m2`", "f32", 32),
        ("`s8|u8`", "`s8|u8`", "s32", 32),
        ("b1", "b1", "s32", 256),
    ]:
        one = "#nvvm.wgmma_scale_in<one>"
        yield (
            f"wgmma.mma_async %i64, %i64, %sums, #nvvm.shape<m = 64, n = 8, k = {k}>,"
            f" D [<{d}>, #nvvm.wgmma_scale_out<one>], A [<{a}>, {one}, <row>],"
            f" B [<{b}>, {one}, <col>] : @r -> @r => {struct(fragment(128, d))}"
        )


def expand(template):
    """The variants of a template, without repeats."""
    parts = [part.split("|") if i % 2 else [part] for i, part in enumerate(template.split("`"))]
    return list(dict.fromkeys("".join(choice) for choice in itertools.product(*parts)))


def inline_ptx(template):
    registers = (
        ".reg .pred p; .reg .b16 h; .reg .b32 r; .reg .b64 l; .reg .f32 f, g, m; .reg .f64 d;"
    )
    text = re.sub(
        r"\b([RFD])(\d)\b", lambda m: "{" + ", ".join(m[1].lower() * int(m[2])) + "}", template
    )
    return f'llvm.inline_asm has_side_effects "{{ {registers} {text}; }}", "" : () -> ()'


def all_templates():
    matrix = [*mma_templates(), *wmma_templates(), *wgmma_templates()]
    nvvm = [f"nvvm.{template}" for template in TEMPLATES + matrix]
    return nvvm + LLVM_TEMPLATES + [inline_ptx(template) for template in PTX_TEMPLATES]


def kernel(name, variant, marker="nvvm.kernel"):
    """A kernel on one line that holds the variant and keeps its result."""
    if variant.startswith("{"):
        return f"llvm.func @{name}() attributes {{nvvm.kernel, {variant[1:]} {{ llvm.return }}"
    op, _, result = variant.partition(" => ")
    used = re.findall(r"%(\w+)", op)
    types = [result if value == "sums" else type_of(value) for value in used]
    op = op.replace("@r", result).replace("@*", ", ".join(types))
    op = re.sub(r"@(\d)", lambda match: types[int(match[1])], op)
    parameters, body = ["%out: !llvm.ptr<1>"], []
    for value, value_type in dict(zip(used, types, strict=True)).items():
        if constant := value.partition("_")[2]:
            body.append(f"%{value} = llvm.mlir.constant({constant} : {value_type}) : {value_type}")
        elif value.startswith("p"):
            parameters.append(f"%at{value}: i32")
            body.append(f"%{value} = llvm.inttoptr %at{value} : i32 to {value_type}")
        else:
            parameters.append(f"%{value}: {value_type}")
    keep = f"llvm.store %r, %out {{alignment = 4}} : {result}, !llvm.ptr<1>"
    body.append(f"%r = {op} {keep}" if result else op)
    signature = f"llvm.func @{name}({', '.join(parameters)}) attributes {{{marker}}}"
    return f"{signature} {{ {' '.join(body)} llvm.return }}"
