#include "backend/simt/Workload.h"

#include "backend/simt/Facts.h"
#include "backend/simt/Thread.h"

#include <numeric>

using namespace mlir;

namespace tw::simt {

MatrixTypes matrixTypesOf(const kernel::Contraction &dot, bool allowTf32) {
  return {.lhs = kernel::beforeWidening(dot.lhsFactor).getType(),
          .rhs = kernel::beforeWidening(dot.rhsFactor).getType(),
          .sums = dot.lhsFactor.getType(),
          .allowsTf32 = allowTf32};
}

Stream Stream::of(kernel::ReadOp read, const kernel::Kernel &kernel) {
  Stream stream(read.getBuffer(), read.getAt().getSizes(), kernel);
  if (stream.bestWidth > 1) {
    for (const Value operand : llvm::drop_begin(read.getOperands()))
      stream.bestWidth = std::min(stream.bestWidth, regularityOf(operand, stream.axes[0]).equalRun);
    if (const Value shift = read.getShift())
      stream.bestWidth = std::min(stream.bestWidth, regularityOf(shift, stream.axes[0]).divisor);
  }
  for (int axis = static_cast<int>(kernel.axes().size()); axis-- > 0;)
    if ((kernel.axesOf(read) & kernel::axisBit(axis)) != 0 && stream.at[axis] == 0)
      stream.axes.push_back(axis);
  return stream;
}

Stream::Stream(Value buffer, ArrayRef<SizeExpr> at, const kernel::Kernel &kernel)
    : at(at), bytes(bytesOf(getElementTypeOrSelf(buffer))) {
  for (int axis = static_cast<int>(kernel.axes().size()); axis-- > 0;)
    if (at[axis] != 0 && kernel.axes()[axis].size != 1)
      axes.push_back(axis);
  std::ranges::stable_sort(
      axes, {}, [&](int axis) { return std::abs(at[axis].constant().value_or(INT64_MAX)); });
  if (axes.empty() || at[axes.front()] != 1)
    return;

  alignedSizes = {at.back()};
  // Elsewhere a tile on the edge takes a slow path of its own; a pipeline has only one.
  if (kernel.space().isContraction || kernel.space().valueAxis)
    alignedSizes.push_back(kernel.axes()[axes.front()].size);
  for (const int axis : llvm::drop_begin(axes))
    alignedSizes.push_back(at[axis]);
  bestWidth = std::max<int64_t>(1, std::min(kWidestAccess, tile::knownAlignment(buffer)) / bytes);
  for (const SizeExpr &size : alignedSizes)
    bestWidth = std::gcd(bestWidth, size.constantTerm());
}

Workload::Workload(const kernel::Kernel &kernel, const Vendor &vendor, int64_t guess)
    : kernel(kernel), vendor(vendor) {
  for (const Axis &axis : kernel.axes())
    sizes.push_back(std::max<int64_t>(1, axis.size.constant().value_or(guess)));
  for (const kernel::ReadOp read : kernel.reads())
    streams.push_back(Stream::of(read, kernel));
  streams.emplace_back(kernel.write().getBuffer(), kernel.write().getAt().getSizes(), kernel);
}

int64_t Workload::divisorOf(const SizeExpr::Term &term) const {
  int64_t divisor = std::gcd(term.coefficient, kWidestAccess);
  for (const SizeExpr::Factor &factor : term.factors)
    for (const Guard &guard : guards)
      if (factor.kind == SizeExpr::Factor::Kind::Symbol && guard.kind == Guard::Kind::MultipleOf &&
          guard.left.asSymbol() == factor.symbol)
        divisor = std::gcd(divisor * *guard.right.constant(), kWidestAccess);
  return divisor;
}

int64_t Workload::divisorOf(const SizeExpr &size) const {
  int64_t divisor = size.constantTerm();
  for (const SizeExpr::Term &term : size.symbolicTerms())
    divisor = std::gcd(divisor, divisorOf(term));
  return divisor;
}

void Workload::assumeMultiple(const SizeExpr::Term &term, int64_t width) {
  const int64_t missing = width / std::gcd(width, divisorOf(term));
  const SizeExpr::Factor &factor = term.factors.back();
  if (missing == 1 || factor.kind != SizeExpr::Factor::Kind::Symbol)
    return;
  const SizeExpr symbol = SizeExpr::symbol(factor.symbol);
  if (auto known = std::ranges::find(guards, symbol, &Guard::left); known != guards.end())
    known->right = known->right * missing;
  else
    guards.push_back({Guard::Kind::MultipleOf, symbol, missing});
}

void Workload::assumeAligned() {
  for (const Stream &stream : streams)
    for (const SizeExpr &size : stream.alignedSizes)
      for (const SizeExpr::Term &term : size.symbolicTerms())
        assumeMultiple(term, stream.bestWidth);
}

int64_t Workload::widthOf(const Stream &stream) const {
  int64_t width = stream.bestWidth;
  for (const SizeExpr &size : stream.alignedSizes)
    width = std::gcd(width, divisorOf(size));
  return width;
}

int64_t Workload::countOf(kernel::AxisSet axes) const {
  constexpr int64_t kPlenty = int64_t{1} << 40;
  int64_t count = 1;
  for (int axis = 0; axis < std::ssize(sizes); ++axis)
    if ((axes & kernel::axisBit(axis)) != 0)
      count = sizes[axis] > kPlenty / count ? kPlenty : count * sizes[axis];
  return count;
}

std::vector<Loop> Workload::reducedLoops(ArrayRef<int64_t> tile, int64_t maxTrips) const {
  std::vector<Loop> loops; // from the innermost out
  int64_t run = 1;         // the tiles that those loops add in a row
  for (int axis = static_cast<int>(sizes.size()); axis-- > kernel.outerCount();) {
    const Axis &walked = kernel.axes()[axis];
    int64_t size = walked.size.constant().value_or(INT64_MAX / 2);
    for (const Guard &guard : guards)
      if (guard.kind == Guard::Kind::AtMost && guard.left == walked.size)
        size = *guard.right.constant();
    loops.push_back({walked.name, tile[axis]});
    int64_t trips = std::max<int64_t>(1, ceilDiv(size, tile[axis]));
    if (const int64_t allowed = floorPowerOfTwo(maxTrips / run);
        maxTrips != kNoLongestRun && trips > allowed) {
      loops.push_back({.axis = walked.name, .step = tile[axis] * allowed, .buffer = true});
      trips = std::min(ceilDiv(trips, allowed), maxTrips);
      run = 1;
    }
    run = maxTrips == kNoLongestRun ? 1 : run * trips;
  }
  std::ranges::reverse(loops);
  return loops;
}

} // namespace tw::simt
