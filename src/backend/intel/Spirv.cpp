#include "backend/intel/Spirv.h"

#include "backend/Llvm.h"

#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/Support/CommandLine.h"

using namespace mlir;

namespace tw::intel {
namespace {

constexpr llvm::StringLiteral kExtensions =
    "+SPV_EXT_shader_atomic_float_add,+SPV_EXT_shader_atomic_float16_add,"
    "+SPV_EXT_shader_atomic_float_min_max,+SPV_INTEL_2d_block_io,+SPV_INTEL_bfloat16_conversion,"
    "+SPV_INTEL_cache_controls,+SPV_INTEL_split_barrier,+SPV_INTEL_subgroups,"
    "+SPV_INTEL_subgroup_matrix_multiply_accumulate";

} // namespace

Result<std::unique_ptr<llvm::TargetMachine>> createMachine(std::string_view triple) {
  // A machine takes its extensions from this option alone, when it is made.
  const std::unique_lock lock(llvmOptionsMutex());
  llvm::cl::Option &extensions = *llvm::cl::getRegisteredOptions().at("spirv-ext");
  extensions.addOccurrence(0, extensions.ArgStr, kExtensions);
  return createTargetMachine(triple, "", "");
}

void carryBFloat16AsIntegers(Operation *root) {
  const Type bits = IntegerType::get(root->getContext(), 16);
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](BFloat16Type) { return bits; });
  replacer.addReplacement([&](FloatAttr number) -> Attribute {
    if (!number.getType().isBF16())
      return number;
    return IntegerAttr::get(bits, number.getValue().bitcastToAPInt());
  });
  replacer.addReplacement([&](DenseFPElementsAttr numbers) -> Attribute {
    return numbers.getElementType().isBF16() ? numbers.bitcast(bits) : DenseElementsAttr(numbers);
  });
  replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

Result<std::string> emitSpirv(llvm::Module &module, llvm::TargetMachine &machine,
                              llvm::CodeGenFileType type) {
  // The code generator aborts on an alloca with a count, and on a phi of structs or arrays.
  TW_CHECK(optimize(module, machine,
                    "function(instcombine<no-verify-fixpoint>,reg2mem,sroa,instsimplify,adce)"));
  return emitCode(module, machine, type);
}

bool isBuiltin(llvm::StringRef name) {
  // OpenCL C's are overloaded, so their names are mangled: _Z, a length, and the name itself.
  return (name.starts_with("_Z") && name.size() > 2 && llvm::isDigit(name[2])) ||
         name == "printf" || name.starts_with("__spirv_") || name.starts_with("__builtin_");
}

} // namespace tw::intel
