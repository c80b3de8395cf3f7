#include "backend/Instruction.h"

#include "graph/Diagnostics.h"

using namespace mlir;

namespace tw {
namespace {

/// The last word of `#nvvm.mma_type<bf16>` or `#nvvm<redux_kind max>`, or all of a shape.
std::string valueOf(Attribute attribute) {
  const std::string text = printed(attribute);
  const StringRef inside = StringRef(text).split('<').second.rtrim('>');
  if (!inside.contains('='))
    return inside.substr(inside.rfind(' ') + 1).str();
  std::string shape = inside.str();
  std::erase_if(shape, [](char letter) { return !llvm::isAlnum(letter); });
  return shape;
}

bool beginsWith(StringRef name, StringRef beginning) {
  return name.consume_front(beginning) && (name.empty() || name[0] == '.' || name[0] == ':');
}

} // namespace

Instruction::Instruction(StringRef spelling, StringRef prefix)
    : spelling(spelling), nameStart(prefix.size()) {
  for (const StringRef part : llvm::split(spelling, '.'))
    add(part);
}

Instruction Instruction::of(Operation *op) {
  const StringRef name = op->getName().getStringRef();
  Instruction instruction(name, name.take_front(name.find('.') + 1));
  for (const NamedAttribute named : op->getAttrDictionary()) {
    const Attribute value = named.getValue();
    const auto flag = dyn_cast<BoolAttr>(value);
    if (isa<UnitAttr>(value) || (flag && flag.getValue()))
      instruction.add(named.getName());
    else if (const auto text = dyn_cast<StringAttr>(value))
      instruction.add(text);
    else if (const auto type = dyn_cast<TypeAttr>(value))
      instruction.add(printed(type.getValue()));
    else if (&value.getDialect() == op->getDialect())
      instruction.add(valueOf(value));
  }
  return instruction;
}

std::optional<std::string> Instruction::match(const Pattern &pattern) const {
  const StringRef name = StringRef(spelling).drop_front(nameStart);
  if (llvm::none_of(llvm::split(pattern.names, '|'), std::bind_front(beginsWith, name)))
    return std::nullopt;
  SmallVector<StringRef> conditions, telling;
  StringRef(pattern.with).split(conditions, ' ', -1, /*KeepEmpty=*/false);
  for (StringRef condition : conditions) {
    const bool isWanted = !condition.consume_front("!");
    const auto found = llvm::find_if(words, [&](StringRef word) {
      return llvm::is_contained(llvm::split(condition, '|'), word);
    });
    if ((found != words.end()) != isWanted)
      return std::nullopt;
    if (isWanted && !llvm::is_contained(llvm::split(spelling, '.'), *found))
      telling.push_back(*found);
  }
  return telling.empty() ? spelling : spelling + " with " + llvm::join(telling, " and ");
}

} // namespace tw
