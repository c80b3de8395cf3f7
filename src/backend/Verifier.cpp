#include "backend/Verifier.h"

#include "backend/TargetVerifier.h"
#include "graph/Diagnostics.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"

#include <fmt/ranges.h>

using namespace mlir;

namespace tw {
namespace {

constexpr unsigned kSharedSpace = 3; // for all three vendors

using Sizes = std::array<int64_t, 3>;

std::unique_ptr<TargetVerifier> verifierFor(const Target &target) {
  return target.nvidia ? nvidia::createVerifier()
         : target.amd  ? amd::createVerifier()
                       : intel::createVerifier();
}

/// The back end that alone has this op's dialect.
std::optional<BackendKind> ownerOf(Operation *op) {
  return llvm::StringSwitch<std::optional<BackendKind>>(op->getName().getDialectNamespace())
      .Case("nvvm", BackendKind::Cuda)
      .Case("rocdl", BackendKind::Rocm)
      .Case("xevm", BackendKind::Xe)
      .Default(std::nullopt);
}

std::string adviceFor(ArrayRef<Need> needs, const Target &target) {
  const std::vector<Target> all = targetsOf(target.backend);
  const auto wouldDo = [&](const Target &other) {
    return llvm::all_of(needs, [&](const Need &need) { return need(other).empty(); });
  };
  const auto able = llvm::filter_to_vector(all, wouldDo);
  if (able.empty())
    return fmt::format("no {} target would do", nameOf(target.backend));
  const std::string pinned =
      target.ptxVersion == 0 ? "" : fmt::format(", without +ptx{}", target.ptxVersion);
  if (target.nvidia && able.size() > 3 && able.front() == all[all.size() - able.size()])
    return fmt::format("these would do{}: {} and later", pinned, able.front().str());
  return fmt::format("these would do{}: {}", pinned,
                     fmt::join(llvm::map_to_vector(able, std::mem_fn(&Target::str)), ", "));
}

class Faults {
public:
  explicit Faults(const Target &target) : target(target) {}

  void check(Location where, ArrayRef<Need> needs) {
    for (const Need &need : needs)
      if (const std::string lack = need(target); !lack.empty() && isNew(where, lack))
        errors.push_back({ErrorKind::Unsupported,
                          fmt::format("{}, but the target is {}", lack, target.str()),
                          sourceLocationOf(where),
                          {adviceFor(needs, target)}});
  }

  std::vector<Error> take() && {
    std::ranges::stable_sort(errors, {}, [](const Error &error) {
      return std::tie(error.location.file, error.location.line, error.location.column);
    });
    return std::move(errors);
  }

private:
  /// One of the user's ops may have become many.
  bool isNew(Location where, const std::string &lack) { return seen[where].insert(lack).second; }

  const Target &target;
  std::vector<Error> errors;
  llvm::DenseMap<Location, llvm::StringSet<>> seen;
};

/// Saturates, so that absurd sizes are refused too.
uint64_t volumeOf(const Sizes &sizes) {
  uint64_t volume = 1;
  for (const int64_t size : sizes)
    volume = llvm::SaturatingMultiply<uint64_t>(volume, size);
  return volume;
}

Need needOfBlock(Sizes block) {
  return [=](const Target &target) -> std::string {
    const GpuLimits &limits = *target.gpuLimits();
    if (volumeOf(block) > static_cast<uint64_t>(limits.maxThreadsPerGroup))
      return fmt::format("a block of {} threads needs more than the chip's {}",
                         fmt::join(block, "x"), limits.maxThreadsPerGroup);
    if (!std::ranges::equal(block, limits.maxGroupShape, std::less_equal()))
      return fmt::format("a block of {} threads needs more than the chip's {}",
                         fmt::join(block, "x"), fmt::join(limits.maxGroupShape, "x"));
    return "";
  };
}

Need needOfCluster(Sizes cluster) {
  return [=](const Target &target) -> std::string {
    const int most = target.gpuLimits()->maxGroupsPerCluster;
    if (volumeOf(cluster) <= static_cast<uint64_t>(most))
      return "";
    return fmt::format("a cluster of {} blocks needs {}", fmt::join(cluster, "x"),
                       most == 1 ? "a chip that has clusters"
                                 : fmt::format("more than the chip's {}", most));
  };
}

Need needOfSharedMemory(Operation *kernel, uint64_t declared, uint64_t dynamic) {
  return [=, name = SymbolTable::getSymbolName(kernel).str()](const Target &target) -> std::string {
    const GpuLimits &limits = *target.gpuLimits();
    if (const uint64_t all = llvm::SaturatingAdd(declared, dynamic);
        all > static_cast<uint64_t>(limits.sharedBytesPerGroup))
      return fmt::format("'{}' needs {} bytes of shared memory, more than the chip's {}", name, all,
                         limits.sharedBytesPerGroup);
    if (declared > static_cast<uint64_t>(limits.staticSharedBytes))
      return fmt::format("'{}' declares {} bytes of shared memory, and beyond {} it needs dynamic "
                         "shared memory",
                         name, declared, limits.staticSharedBytes);
    return "";
  };
}

/// Of the arrays that `kernel` and the functions that it calls refer to.
uint64_t declaredSharedBytes(Operation *kernel, SymbolTableCollection &symbols) {
  uint64_t bytes = 0;
  llvm::SetVector<Operation *> reached;
  reached.insert(kernel);
  for (size_t next = 0; next < reached.size(); ++next) {
    Operation *const symbol = reached[next];
    if (auto global = dyn_cast<LLVM::GlobalOp>(symbol);
        global && global.getAddrSpace() == kSharedSpace) {
      const DataLayout layout = DataLayout::closest(global);
      const uint64_t size = layout.getTypeSize(global.getType());
      const uint64_t alignment =
          global.getAlignment().value_or(layout.getTypeABIAlignment(global.getType()));
      if (size > 0) // An empty array stands for the dynamic memory.
        bytes = llvm::SaturatingAdd(llvm::alignTo(bytes, alignment), size);
    }
    symbol->walk([&](Operation *op) {
      FlatSymbolRefAttr name;
      if (auto address = dyn_cast<LLVM::AddressOfOp>(op))
        name = address.getGlobalNameAttr();
      else if (auto call = dyn_cast<LLVM::CallOp>(op))
        name = call.getCalleeAttr();
      if (Operation *used = name ? symbols.lookupNearestSymbolFrom(op, name) : nullptr)
        reached.insert(used);
    });
  }
  return bytes;
}

/// The first of these attributes that `kernel` has, or all ones.
Sizes declaredSizes(Operation *kernel, ArrayRef<StringRef> names) {
  Sizes sizes{1, 1, 1};
  for (const StringRef name : names)
    if (const auto given = kernel->getAttrOfType<DenseI32ArrayAttr>(name)) {
      llvm::copy(given.asArrayRef().take_front(sizes.size()), sizes.begin());
      break;
    }
  return sizes;
}

bool isKernel(LLVM::LLVMFuncOp function) {
  return function->hasAttr("gpu.kernel") || function->hasAttr("nvvm.kernel") ||
         function->hasAttr("rocdl.kernel") ||
         llvm::is_contained(
             {LLVM::CConv::PTX_Kernel, LLVM::CConv::AMDGPU_KERNEL, LLVM::CConv::SPIR_KERNEL},
             function.getCConv());
}

std::vector<Need> needsOfKernel(Operation *kernel, SymbolTableCollection &symbols) {
  return {needOfBlock(declaredSizes(kernel, {"nvvm.reqntid", "rocdl.reqd_work_group_size",
                                             "reqd_work_group_size", "gpu.known_block_size"})),
          needOfCluster(declaredSizes(kernel, {"nvvm.cluster_dim", "gpu.known_cluster_size"})),
          needOfSharedMemory(kernel, declaredSharedBytes(kernel, symbols), 0)};
}

} // namespace

std::vector<Error> verifyModule(Operation *module, const Target &target) {
  const std::unique_ptr<TargetVerifier> verifier = verifierFor(target);
  SymbolTableCollection symbols;
  Faults faults(target);
  module->walk([&](Operation *op) {
    if (const auto owner = ownerOf(op); owner && *owner != target.backend)
      return faults.check(op->getLoc(), Need([&](const Target &) {
                            return fmt::format("{} needs a {} target",
                                               op->getName().getStringRef().str(), nameOf(*owner));
                          }));
    faults.check(op->getLoc(), verifier->needsOf(op));
    if (auto function = dyn_cast<LLVM::LLVMFuncOp>(op); function && isKernel(function))
      faults.check(op->getLoc(), needsOfKernel(op, symbols));
  });
  return std::move(faults).take();
}

std::vector<Error> verifyLaunch(Operation *kernel, const LaunchShape &shape, Location where,
                                const Target &target) {
  std::vector<Need> needs{needOfBlock(shape.block), needOfCluster(shape.cluster)};
  // Without dynamic shared memory, the fault would be the kernel's own.
  if (SymbolTableCollection symbols; shape.dynamicSharedBytes > 0)
    needs.push_back(
        needOfSharedMemory(kernel, declaredSharedBytes(kernel, symbols), shape.dynamicSharedBytes));
  Faults faults(target);
  faults.check(where, needs);
  return std::move(faults).take();
}

} // namespace tw
