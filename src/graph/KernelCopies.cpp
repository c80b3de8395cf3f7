#include "graph/KernelCopies.h"

#include "mlir/IR/AttrTypeSubElements.h"

using namespace mlir;

namespace tw::kernel {

SmallVector<func::FuncOp> kernelsOf(ModuleOp outlined) {
  return llvm::filter_to_vector(outlined.getOps<func::FuncOp>(),
                                [](func::FuncOp function) { return function->hasAttr(kAxesAttr); });
}

std::string namelessText(func::FuncOp kernel) {
  OwningOpRef<func::FuncOp> copy = kernel.clone();
  copy->setName("kernel");
  std::string text;
  llvm::raw_string_ostream stream(text);
  copy->print(stream, OpPrintingFlags().assumeVerified().useLocalScope());
  return text;
}

std::set<int> symbolsOf(func::FuncOp kernel) {
  std::set<int> symbols;
  kernel.walk([&](Operation *op) {
    op->getAttrDictionary().walk([&](graph::SizesAttr sizes) {
      for (const SizeExpr &size : sizes.getSizes())
        for (const int symbol : size.symbols())
          symbols.insert(symbol);
    });
  });
  return symbols;
}

OwningOpRef<func::FuncOp> withSymbols(func::FuncOp kernel, const SymbolValues &values) {
  Shape constants(values.empty() ? 0 : values.rbegin()->first + 1);
  for (const auto &[symbol, value] : values)
    constants[symbol] = value;
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](graph::SizesAttr given) {
    Shape sizes = given.getSizes();
    for (SizeExpr &size : sizes)
      size = size.substitute(constants);
    return graph::SizesAttr::get(given.getContext(), sizes);
  });
  OwningOpRef<func::FuncOp> copy = kernel.clone();
  replacer.recursivelyReplaceElementsIn(*copy);
  return copy;
}

} // namespace tw::kernel
