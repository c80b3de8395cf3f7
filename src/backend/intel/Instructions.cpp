#include "backend/intel/Instructions.h"

#include "backend/intel/Xmx.h"
#include "backend/simt/PlainVendor.h"

using namespace mlir;
using namespace tw::simt;

namespace tw::intel {
namespace {

Value i32(CodeBuilder &builder, int64_t value) {
  return arith::ConstantIntOp::create(builder, value, 32);
}

/// Null unless OpenCL has the reduction. Its maximum of floats passes over a NaN.
const char *reductionFor(kernel::Combiner combiner, Type type) {
  using enum kernel::Combiner;
  if (combiner == Add)
    return "sub_group_reduce_add";
  if (type.isInteger() ? combiner == Max || combiner == MaxUnsigned : combiner == MaxAny)
    return "sub_group_reduce_max";
  if (type.isInteger() && (combiner == Min || combiner == MinUnsigned))
    return "sub_group_reduce_min";
  return nullptr;
}

class Intel final : public PlainVendor {
public:
  Intel(const IntelChip &chip, ModuleOp module, Fence fence)
      : chip(chip), module(module), fence(fence) {}

  std::string_view chipName() const override { return chip.name; }
  const GpuLimits &limits() const override { return chip.limits; }

  std::vector<MatrixInstruction> matrixInstructions(const MatrixTypes &types) const override {
    return chip.hasDpas ? dpasFor(types) : std::vector<MatrixInstruction>();
  }
  /// A work-item has up to 256 registers on the chips with DPAS, and 64 on integrated GPUs.
  int64_t registersForSums() const override { return chip.hasDpas ? 128 : 64; }
  const BlockLoads *blockLoads() const override { return chip.hasDpas ? &blockLoads2d() : nullptr; }

  void markKernel(LLVM::LLVMFuncOp function, ThreadBlock block, bool) const override {
    function.setCConv(LLVM::CConv::SPIR_KERNEL);
    function.setIntelReqdSubGroupSize(block.lanes);
    function.setReqdWorkGroupSize(ArrayRef<int32_t>{block.threads(), 1, 1});
  }

  /// Block loads need addresses that the driver sees to be the same in all lanes. Without them the
  /// local id is better, since the driver for CPUs sees that it counts up.
  Value threadId(CodeBuilder &builder) const override {
    if (!chip.hasDpas)
      return alongX(builder, "get_local_id");
    const int lanes = chip.limits.lanesPerSubgroup;
    const Value warp = callBuiltin(builder, builder.getI32Type(), "get_sub_group_id", "v");
    const Value lane = callBuiltin(builder, builder.getI32Type(), "get_sub_group_local_id", "v");
    return arith::OrIOp::create(builder, arith::MulIOp::create(builder, warp, i32(builder, lanes)),
                                arith::AndIOp::create(builder, lane, i32(builder, lanes - 1)));
  }
  Value blockId(CodeBuilder &builder) const override { return alongX(builder, "get_group_id"); }
  Value blockCount(CodeBuilder &builder) const override {
    return alongX(builder, "get_num_groups");
  }

  Pieces multiply(CodeBuilder &builder, const MatrixInstruction &instruction, const Words &lhs,
                  const Words &rhs, const Pieces &accumulator) const override {
    return emitDpas(builder, instruction, lhs, rhs, accumulator);
  }

  /// OpenCL promises no accuracy for `native_exp2`, and on CPUs it is too coarse even for f16.
  Value approximateExp2(CodeBuilder &builder, Value exponent) const override {
    return callBuiltin(builder, exponent.getType(), "exp2", "f", exponent);
  }

  Value shuffleXor(CodeBuilder &builder, Value word, int laneBits) const override {
    return callBuiltin(builder, word.getType(), "intel_sub_group_shuffle_xor", "jj",
                       {word, i32(builder, laneBits)});
  }

  Value reduceLanes(CodeBuilder &builder, kernel::Combiner combiner, Value element) const override {
    const Type type = element.getType();
    const char *name = reductionFor(combiner, type);
    if (name == nullptr || type.getIntOrFloatBitWidth() < 32)
      return {};
    const bool isUnsigned =
        combiner == kernel::Combiner::MaxUnsigned || combiner == kernel::Combiner::MinUnsigned;
    const std::string_view codes = !type.isInteger() ? "fd" : isUnsigned ? "jm" : "il";
    return callBuiltin(builder, type, name, codes.substr(type.getIntOrFloatBitWidth() / 64, 1),
                       element);
  }

  void barrier(CodeBuilder &builder) const override {
    callBuiltin(builder, {}, "barrier", "j", i32(builder, static_cast<int64_t>(fence)));
  }

private:
  /// `parameters` are OpenCL C's types, as Itanium's ABI mangles them. `result` may be null.
  Value callBuiltin(CodeBuilder &builder, Type result, std::string_view name,
                    std::string_view parameters, ValueRange operands = {}) const {
    const std::string symbol = fmt::format("_Z{}{}{}", name.size(), name, parameters);
    auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(symbol);
    if (!function) {
      auto outside = ImplicitLocOpBuilder::atBlockBegin(builder.getLoc(), module.getBody());
      function = LLVM::LLVMFuncOp::create(
          outside, symbol,
          LLVM::LLVMFunctionType::get(result ? result : builder.getType<LLVM::LLVMVoidType>(),
                                      llvm::to_vector(operands.getTypes())));
      function.setCConv(LLVM::CConv::SPIR_FUNC);
      function.setConvergent(true);
    }
    return LLVM::CallOp::create(builder, function, operands).getResult();
  }

  Value alongX(CodeBuilder &builder, std::string_view query) const {
    return arith::TruncIOp::create(
        builder, builder.getI32Type(),
        callBuiltin(builder, builder.getI64Type(), query, "j", i32(builder, 0)));
  }

  const IntelChip &chip;
  mutable ModuleOp module;
  Fence fence;
};

} // namespace

std::unique_ptr<Vendor> createVendor(const IntelChip &chip, ModuleOp module, Fence fence) {
  return std::make_unique<Intel>(chip, module, fence);
}

} // namespace tw::intel
