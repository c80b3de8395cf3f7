#include "backend/nvidia/Requirements.h"

namespace tw::nvidia {
namespace {

constexpr Requirement kAny{};
constexpr Requirement kHopperAlone{.ptx = 80, .exact = {90}};
constexpr Requirement kBlackwellFamilies{.ptx = 86, .families = {100, 110, 120}};
constexpr Requirement kTensorMemory{.ptx = 86, .families = {100, 110}};
constexpr Requirement kTensorMemoryExact{.ptx = 86, .exact = {100, 103, 110}};
constexpr Requirement kFamily100{.ptx = 86, .families = {100}};

constexpr Requirement specificFromHopper(int ptx) {
  return {.ptx = ptx, .exact = {90}, .families = {100, 110, 120}};
}

// Where NVVM and PTX spell a thing differently, a pattern has both spellings. Beside the words of
// names and attributes, Verifier.cpp adds some for operands. A pair of numbers is the least SM and
// the least version of PTX.
constexpr auto kRules = std::to_array<Rule>({
    // Special registers.
    {{"read.ptx.sreg"}, kAny},
    {{"read.ptx.sreg", "total|dynamic"}, {0, 41}},
    {{"read.ptx.sreg", "cluster|clusterid|nclusterid"}, {90, 78}},
    {{"read.ptx.sreg", "aggr"}, {90, 81}},

    // Control, and what a warp does together.
    {{"exit|breakpoint|pmevent|inline_ptx|barrier|barrier0"}, kAny},
    {{"bar.warp.sync|shfl.sync|vote.sync"}, {0, 60}},
    {{"activemask"}, {0, 62}},
    {{"match"}, {70, 60}},
    {{"nanosleep"}, {70, 62}},
    {{"redux"}, {80, 70}},
    {{"redux", "fmin|fmax|f32"}, kFamily100},
    {{"elect"}, {90, 80}},
    {{"griddepcontrol"}, {90, 78}},
    {{"setmaxregister|setmaxnreg"}, specificFromHopper(80)},

    // Arithmetic.
    {{"rcp|prmt"}, kAny},
    {{"lop3"}, {0, 43}},
    {{"dot.accumulate|dp2a|dp4a|idp2a|idp4a"}, {61, 50}},
    {{"add|sub|mul|fma", "f16|f16x2"}, {53, 42}},
    {{"tanh.approx"}, {75, 70}},
    {{"ex2", "f16|f16x2"}, {75, 70}},
    {{"min|max", "NaN|f16|f16x2|bf16|bf16x2"}, {80, 70}},
    {{"fma", "bf16|bf16x2"}, {80, 70}},
    {{"add|sub|mul|ex2|tanh", "bf16|bf16x2"}, {90, 78}},
    {{"add|sub|mul|fma", "f32x2"}, {100, 86}},

    // Conversions.
    {{"convert.float.to.tf32|convert.f32x2.to.f16x2|convert.f32x2.to.bf16x2|f2tf32"}, {80, 70}},
    {{"cvt", "f32 tf32|bf16|bf16x2|f16x2"}, {80, 70}},
    {{"cvt.f32.bf16"}, {80, 71}},
    {{"convert|cvt", "satfinite tf32|f16x2|bf16x2 !f8x2|e4m3x2|e5m2x2"}, {80, 81}},
    {{"convert|cvt", "f8x2|e4m3x2|e5m2x2"}, {.sm = 89, .ptx = 78, .ptxOnLeastSm = 81}},
    {{"convert|cvt|f2tf32", "tf32|f2tf32 rn|rz"}, {90, 78}},
    {{"convert|cvt|f2tf32", "tf32|f2tf32 rn|rz satfinite"}, {100, 86}},
    {{"convert|cvt", "f4x2|f6x2|f8E8M0FNU|e2m1x2|e2m3x2|e3m2x2|ue8m0x2"}, kBlackwellFamilies},
    {{"convert|cvt", "rs|f32x4"}, {.ptx = 87, .exact = {100, 103}}},

    // Clusters, and the attributes of kernels.
    {{"func", "nvvm.grid_constant"}, {70, 77}},
    {{"func", "nvvm.cluster_dim|nvvm.cluster_max_blocks"}, {90, 78}},
    {{"func", "nvvm.blocksareclusters"}, {90, 90}},
    {{"cluster|barrier.cluster|mapa|getctarank"}, {90, 78}},
    {{"cluster|barrier.cluster", "relaxed|acquire|release"}, {90, 80}},
    {{"clusterlaunchcontrol"}, {100, 86}},
    {{"clusterlaunchcontrol", "multicast|multicast::cluster::all"}, kBlackwellFamilies},

    // Loads, stores and atomics.
    {{"atom|red", "add f64"}, {60, 50}},
    {{"atom|red", "f16x2"}, {60, 62}},
    {{"atom|red", "f16"}, {70, 63}},
    {{"load|store", "acquire|release|seq_cst"}, {70, 60}},
    {{"ld|st|atom|red", "relaxed|acquire|release|acq_rel"}, {70, 60}},
    {{"ld|st", "L1::evict_first|L1::evict_last|L1::no_allocate"}, {70, 74}},
    {{"ld|cp.async", "L2::64B|L2::128B"}, {75, 74}},
    {{"createpolicy"}, {80, 74}},
    {{"atom|red", "bf16|bf16x2"}, {90, 78}},
    {{"load|store|cmpxchg|ld|st|atom|red", "cluster|shared::cluster"}, {90, 78}},
    {{"atomicrmw|addrspacecast", "shared::cluster"}, {90, 78}},
    {{"atom|red", "v2|v4|v8"}, {90, 81}},
    {{"st.async|red.async|multimem"}, {90, 81}},
    {{"st.bulk"}, {100, 86}},
    {{"ld|st", "v8 b32|u32|s32|f32"}, {100, 88}},
    {{"prefetch"}, kAny},
    {{"prefetch", "evict_last|evict_normal|L2::evict_last|L2::evict_normal"}, {80, 74}},
    {{"prefetch", "tensormap"}, {90, 80}},

    // Fences. For older chips LLVM makes a membar of its own fence.
    {{"memory.barrier"}, kAny},
    {{"fence", "!llvm"}, {70, 60}},
    {{"fence.proxy", "alias"}, {70, 75}},
    {{"fence|memory.barrier", "cluster"}, {90, 78}},
    {{"fence", "mbarrier|mbarrier_init|async|async.global|async.shared"}, {90, 80}},
    {{"fence.proxy", "tensormap|tensormap::generic"}, {90, 83}},
    {{"fence", "sync_restrict|sync_restrict::shared::cta|sync_restrict::shared::cluster"},
     {90, 86}},

    // Barriers in memory. MLIR gives every arrive_drop a count.
    {{"mbarrier"}, {80, 70}},
    {{"mbarrier", "parity"}, {80, 71}},
    {{"mbarrier", "try_wait|count"}, {90, 78}},
    {{"mbarrier", "nvvm arrive_drop !nocomplete"}, {90, 78}},
    {{"mbarrier", "shared::cta"}, {80, 78}},
    {{"mbarrier", "expect_tx|complete_tx|cluster|shared::cluster|acquire|release"}, {90, 80}},
    {{"mbarrier", "relaxed arrive|arrive_drop|wait|test_wait|try_wait"}, {90, 86}},

    // Asynchronous copies.
    {{"cp.async"}, {80, 70}},
    {{"cp.async.bulk|cp.reduce.async.bulk"}, {90, 80}},
    {{"cp.async.bulk.shared.cluster.global", "!shared::cluster"}, {90, 86}},
    {{"cp.async.bulk", "isCTAOnly"}, {90, 86}},
    {{"cp.async.bulk", "shared::cta global mbarrier::complete_tx::bytes"}, {90, 86}},
    {{"cp.async.bulk", "byte_mask|cp_mask|im2col_w|im2col::w|tile_gather4|tile::gather4"},
     {100, 86}},
    {{"cp.async.bulk", "im2col_w|im2col::w|tile_gather4|tile::gather4 !isCTAOnly|shared::cta"},
     kTensorMemory},
    {{"cp.async.bulk", "im2col_w_128|im2col::w::128|tile_scatter4|tile::scatter4"}, kTensorMemory},
    {{"cp.async.bulk", "cta_1|cta_2|cta_group::1|cta_group::2"}, kTensorMemory},
    {{"tensormap.replace"}, specificFromHopper(83)},

    // Matrices of a warp.
    {{"ldmatrix"}, {75, 65}},
    {{"movmatrix"}, {75, 78}},
    {{"stmatrix"}, {90, 78}},
    {{"ldmatrix|stmatrix", "m8n16|m16n8|m16n16"}, kBlackwellFamilies},
    {{"wmma"}, {70, 63}},
    {{"wmma", "s8|u8|s32"}, {72, 63}},
    {{"wmma", "s4|u4|b1"}, {75, 63}},
    {{"wmma", "bf16|tf32|f64|m16n16k8"}, {80, 70}},
    {{"mma"}, {70, 64}},
    {{"mma", "m16n8k8|m8n8k16|m8n8k32"}, {75, 65}},
    {{"mma", "b1"}, {75, 70}},
    {{"mma", "m16n8k16|m16n8k32|m16n8k64|m16n8k128|m16n8k256"}, {80, 70}},
    {{"mma", "bf16|tf32|f64"}, {80, 70}},
    {{"mma", "and_popc|and"}, {80, 71}},
    {{"mma.sp"}, {80, 71}},
    {{"mma.sp", "orderedMetadata|sp::ordered_metadata"}, {80, 85}},
    {{"mma", "e4m3|e5m2"}, {89, 84}},
    {{"mma", "e4m3|e5m2 f16|m16n8k16"}, {89, 87}},
    {{"mma", "f64 !m8n8k4"}, {90, 78}},
    {{"mma", "block_scale|kind::f8f6f4"}, {.ptx = 87, .families = {120}}},
    {{"mma.sp", "mxf4|mxf4nvf4|kind::mxf4|kind::mxf4nvf4"}, {.ptx = 87, .exact = {120, 121}}},

    // Matrices of a warpgroup.
    {{"wgmma"}, kHopperAlone},
    {{"wgmma", "s8 u8"}, {.ptx = 84, .exact = {90}}},

    // Tensor memory.
    {{"tcgen05", "!mma_smem_desc"}, kTensorMemory},
    {{"tcgen05.mma_smem_desc"}, kAny},
    {{"tcgen05.ld.red"}, {.sm = 101, .ptx = 88, .families = {100, 110}}},
    {{"tcgen05.mma", "block_scale !scale_vec::1X|scale_vec::2X|scale_vec::4X"}, {0, 88}},
    {{"tcgen05.mma", "scale"}, kFamily100},
    {{"tcgen05", "shift|scale_vec::1X|scale_vec::2X|scale_vec::4X"}, kTensorMemoryExact},
    {{"tcgen05.mma.sp", "mxf4|mxf4nvf4|kind::mxf4|kind::mxf4nvf4"}, kTensorMemoryExact},
    {{"tcgen05.mma", "i8|kind::i8"}, {.ptx = 86, .exact = {100, 110}}},
});

constexpr auto kFlaws = std::to_array<Flaw>({
    {{"tcgen05.mma", "scale i8|f8f6f4"}, "the kind f16 or tf32"},
    {{"tcgen05.st", "offset !shape_16x32bx2"}, "shape_16x32bx2"},
    {{"mma.sp.sync", "nvvm e4m3|e5m2|e3m2|e2m3|e2m1"},
     "nvvm.inline_ptx, as MLIR 22 cannot lower it"},
    {{"wgmma.mma_async", "nvvm b1"}, "nvvm.inline_ptx, as MLIR 22 cannot lower it"},
});

} // namespace

std::span<const Rule> rules() { return kRules; }
std::span<const Flaw> flaws() { return kFlaws; }

} // namespace tw::nvidia
