#include "profile/ProbeKernels.h"

namespace tw::profile {
namespace {

using runtime::Arithmetic;

constexpr std::string_view kKernel = R"(.version {}.{}
.target {}
.address_size 64
.visible .entry probe(.param .u64 memory, .param .u64 count) .maxntid 256
{{
  .reg .pred %more;
  .reg .b32 %thread, %block;
  .reg .b64 %memory, %count, %index, %at;
  ld.param.u64 %memory, [memory];
  ld.param.u64 %count, [count];
  mov.u32 %thread, %tid.x;
  mov.u32 %block, %ctaid.x;
  cvt.u64.u32 %index, %thread;
  mad.wide.u32 %index, %block, 256, %index;
  mad.lo.u64 %at, %index, 16, %memory;
{}
  ret;
}}
)";

constexpr std::string_view kFill = "  st.global.v2.b64 [%at], {%index, %at};";

// To `count` bytes further on.
constexpr std::string_view kCopy = R"(  .reg .b32 %word<4>;
  ld.global.v4.b32 {%word0, %word1, %word2, %word3}, [%at];
  add.u64 %at, %at, %count;
  st.global.v4.b32 [%at], {%word0, %word1, %word2, %word3};)";

// For `count` nanoseconds.
constexpr std::string_view kStall = R"(  mov.u64 %at, %globaltimer;
  add.u64 %count, %count, %at;
again:
  mov.u64 %at, %globaltimer;
  setp.lt.u64 %more, %at, %count;
  @%more bra again;)";

// `count` rounds on some sums, which are stored so that none is dead.
constexpr std::string_view kRounds = R"(  .reg .{type} %sum<{sums}>;
{start}
again:
{round}
  sub.u64 %count, %count, 1;
  setp.ne.u64 %more, %count, 0;
  @%more bra again;
{finish}
  st.global.{type} [%at], %sum0;)";

// Both operands of a wgmma are these zeros, as core matrices 128 and 256 bytes apart.
constexpr std::string_view kSharedOperands = R"(  .shared .align 128 .b8 tile[8192];
  .reg .b32 %tile, %zero;
  .reg .b64 %descriptor;
  mov.u32 %tile, tile;
  mov.u32 %zero, 0;
  cvt.u64.u32 %descriptor, %tile;
  bfe.u64 %descriptor, %descriptor, 4, 14;
  or.b64 %descriptor, %descriptor, 0x1000080000;
  mad.lo.u32 %tile, %thread, 32, %tile;
  st.shared.v4.b32 [%tile], {%zero, %zero, %zero, %zero};
  st.shared.v4.b32 [%tile+16], {%zero, %zero, %zero, %zero};
  fence.proxy.async;
  bar.sync 0;
  setp.ne.u64 %more, %count, 0;
)";

/// One round of a loop that does nothing but arithmetic.
struct Round {
  std::string_view type; // of the sums
  int sums;
  int64_t flops; // for each thread
  std::string start, text, finish;
};

struct DotForm {
  int depth;
  std::string_view sum;
  std::string_view factor;
  std::string_view wgmmaOptions;
};

DotForm dotFormOf(Arithmetic arithmetic) {
  return arithmetic == Arithmetic::DotTf32 ? DotForm{8, "f32", "tf32", ", 1, 1"}
         : arithmetic == Arithmetic::Dot16 ? DotForm{16, "f32", "f16", ", 1, 1, 0, 0"}
                                           : DotForm{32, "s32", "s8", ""};
}

std::string sumList(int first, int count) {
  std::string list;
  for (int index = first; index < first + count; ++index)
    list += fmt::format("{}%sum{}", list.empty() ? "{" : ", ", index);
  return list + "}";
}

Round fmaRound(std::string_view type) {
  constexpr int kChains = 8;
  constexpr int kInstructions = 128;
  Round round{type, kChains, 2 * kInstructions};
  round.start = fmt::format("  .reg .{0} %factor;\n  cvt.rn.{0}.u32 %factor, %block;\n", type);
  for (int index = 0; index < kInstructions; ++index)
    round.text +=
        fmt::format("  fma.rn.{0} %sum{1}, %sum{1}, %factor, %factor;\n", type, index % kChains);
  return round;
}

Round mmaRound(const DotForm &dot) {
  constexpr int kChains = 8;
  Round round{dot.sum, 4 * kChains, kChains * 2 * 16 * 8 * dot.depth / 32};
  for (int chain = 0; chain < kChains; ++chain)
    round.text += fmt::format("  mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{2}.{1} {3}, "
                              "{{%thread, %thread, %thread, %thread}}, {{%block, %block}}, {3};\n",
                              dot.depth, dot.sum, dot.factor, sumList(4 * chain, 4));
  return round;
}

Round wgmmaRound(const DotForm &dot) {
  constexpr int kSums = 128;
  return {dot.sum,
          kSums,
          2 * kSums * dot.depth,
          std::string(kSharedOperands),
          fmt::format("  wgmma.fence.sync.aligned;\n"
                      "  wgmma.mma_async.sync.aligned.m64n256k{0}.{1}.{2}.{2} {3}, %descriptor, "
                      "%descriptor, %more{4};\n  wgmma.commit_group.sync.aligned;\n"
                      "  wgmma.wait_group.sync.aligned 1;\n",
                      dot.depth, dot.sum, dot.factor, sumList(0, kSums), dot.wgmmaOptions),
          "  wgmma.wait_group.sync.aligned 0;\n"};
}

Round roundOf(Arithmetic arithmetic, const NvidiaChip &chip) {
  if (arithmetic == Arithmetic::F64)
    return fmaRound("f64");
  if (arithmetic == Arithmetic::F32 || !chip.hasWideMma)
    return fmaRound("f32");
  return chip.hasWgmma ? wgmmaRound(dotFormOf(arithmetic)) : mmaRound(dotFormOf(arithmetic));
}

std::string kernelOf(std::string_view body, const NvidiaChip &chip) {
  return fmt::format(kKernel, chip.lowestPtx / 10, chip.lowestPtx % 10, chip.name, body);
}

std::string kernelOf(const Round &round, const NvidiaChip &chip) {
  std::string start;
  std::string finish = round.finish;
  for (int sum = 0; sum < round.sums; ++sum) { // which differ, so that no chain stands for another
    start += fmt::format("  add.u32 %block, %block, 1;\n  cvt{}.{}.u32 %sum{}, %block;\n",
                         round.type.starts_with('f') ? ".rn" : "", round.type, sum);
    finish += fmt::format("  add.{} %sum0, %sum0, %sum{};\n", round.type, sum);
  }
  return kernelOf(fmt::format(kRounds, fmt::arg("type", round.type), fmt::arg("sums", round.sums),
                              fmt::arg("start", start + round.start), fmt::arg("round", round.text),
                              fmt::arg("finish", finish)),
                  chip);
}

} // namespace

ProbeKernels ptxProbes(const NvidiaChip &chip) {
  using enum Arithmetic;
  ProbeKernels kernels{.fill = kernelOf(kFill, chip),
                       .copy = kernelOf(kCopy, chip),
                       .stall = kernelOf(kStall, chip),
                       .stallRate = 1e9};
  for (const Arithmetic arithmetic : {F32, F64, DotTf32, Dot16, Dot8}) {
    const Round round = roundOf(arithmetic, chip);
    kernels.loops[arithmetic] = {kernelOf(round, chip), round.flops};
  }
  return kernels;
}

} // namespace tw::profile
