// A launch passes integers, addresses, f64s and tensor maps. For anything else the kernel changes:
//
//   gpu.func @scale(%alpha: f32) kernel {      gpu.func @scale(%wide: f64) kernel {
//                                                %alpha = arith.truncf %wide : f64 to f32
//
// A kernel whose launches need different forms is copied.
#pragma once

#include "compiler/handwritten/HostPlan.h"

namespace tw::handwritten {

/// Gives each launch a kernel that takes its arguments as they are, and says its cluster's size.
/// No argument is Stored afterwards, and the kernels in `hostKernels` differ in name and body.
Status adaptKernels(std::span<HostPlan> plans, mlir::gpu::GPUModuleOp hostKernels);

/// Whether an llvm.func takes a pointer for each memref, and not all of its descriptor.
bool takesBarePointers(const PlannedLaunch &launch);
/// The index of the first parameter for each argument, and then their number.
std::vector<unsigned> parameterStarts(const PlannedLaunch &launch);

/// The bits of a scalar, if a size can hold them.
std::optional<int64_t> bitsOf(mlir::TypedAttr constant);

} // namespace tw::handwritten
