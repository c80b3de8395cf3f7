#include "frontend/toy/Definitions.h"

#include "frontend/Calls.h"
#include "support/Limits.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace tw::toy {
namespace {

/// Structs that nest can double in size with each line.
constexpr int64_t kMaxTensorsInStruct = 1 << 16;

using CallVisitor = llvm::function_ref<void(const ast::Call &, Position)>;

void forEachCall(const ast::Expr &expr, CallVisitor visit) {
  if (const auto *call = std::get_if<ast::Call>(&expr.node)) {
    visit(*call, expr.position);
    for (const ast::Expr &argument : call->arguments)
      forEachCall(argument, visit);
  } else if (const auto *chain = std::get_if<ast::Chain>(&expr.node)) {
    for (const ast::Expr &operand : chain->operands)
      forEachCall(operand, visit);
  }
}

void forEachCall(const ast::Function &function, CallVisitor visit) {
  for (const ast::Statement &statement : function.body) {
    if (const auto *end = std::get_if<ast::Return>(&statement)) {
      if (end->value)
        forEachCall(*end->value, visit);
      return;
    }
    const auto *variable = std::get_if<ast::Declaration>(&statement);
    forEachCall(variable ? *variable->value : std::get<ast::Expr>(statement), visit);
  }
}

} // namespace

Result<Definitions> Definitions::collect(const ast::File &file, Type tensorType) {
  Definitions definitions(file, tensorType);
  for (const auto &definition : file.definitions)
    TW_CHECK(std::visit([&](const auto &node) { return definitions.add(node); }, definition));
  return definitions;
}

Status Definitions::add(const ast::Struct &definition) {
  const SourceLocation location = file->locate(definition.position);
  if (definition.fields.empty())
    return fail(ErrorKind::Input, "the struct '{}' has no fields", definition.name).at(location);
  StructInfo info;
  SmallVector<Type> fieldTypes;
  llvm::StringSet<> fieldNames;
  for (const ast::Declaration &field : definition.fields) {
    if (!fieldNames.insert(field.name).second)
      return fail(ErrorKind::Input, "the field '{}' is declared twice", field.name)
          .at(file->locate(field.position));
    Result<ValueType> type = typeOf(field);
    if (!type)
      return Failure(type.error())
          .note("a struct can hold only structs that are defined before it");
    fieldTypes.push_back(type->type);
    const StructInfo inner = type->definition ? structs.at(field.structName) : StructInfo{{}, 1, 0};
    info.tensorCount += inner.tensorCount;
    info.depth = std::max(info.depth, inner.depth + 1);
  }
  if (info.tensorCount > kMaxTensorsInStruct || info.depth > kMaxNesting)
    return fail(ErrorKind::Unsupported,
                "the struct '{}' holds over {} tensors or nests over {} deep", definition.name,
                kMaxTensorsInStruct, kMaxNesting)
        .at(location);
  info.type = {StructType::get(tensorType.getContext(), fieldTypes), &definition};
  if (!structs.try_emplace(definition.name, info).second)
    return fail(ErrorKind::Input, "the struct '{}' is defined twice", definition.name).at(location);
  return {};
}

Status Definitions::add(const ast::Function &definition) {
  const SourceLocation location = file->locate(definition.position);
  if (isBuiltIn(definition.name))
    return fail(ErrorKind::Input, "'{}' is built in, and cannot be defined", definition.name)
        .at(location);
  if (!functionIndices.try_emplace(definition.name, functions.size()).second)
    return fail(ErrorKind::Input, "the function '{}' is defined twice", definition.name)
        .at(location);
  functions.push_back({&definition});
  return {};
}

Result<ValueType> Definitions::typeOf(const ast::Declaration &declaration) const {
  if (declaration.structName.empty())
    return ValueType{tensorType};
  const auto found = structs.find(declaration.structName);
  if (found == structs.end())
    return fail(ErrorKind::Input, "there is no struct '{}'", declaration.structName)
        .at(file->locate(declaration.position));
  return found->second.type;
}

FunctionInfo *Definitions::findFunction(StringRef name) {
  const auto found = functionIndices.find(name);
  return found == functionIndices.end() ? nullptr : &functions[found->second];
}

Result<std::vector<const ast::Function *>> Definitions::functionsInCallOrder() const {
  std::vector<frontend::Caller> callers;
  for (const FunctionInfo &function : functions) {
    callers.push_back({function.definition->name});
    forEachCall(*function.definition, [&](const ast::Call &call, Position position) {
      if (const auto callee = functionIndices.find(call.callee); callee != functionIndices.end())
        callers.back().calls.push_back({callee->second, file->locate(position)});
    });
  }
  const auto all = llvm::to_vector(llvm::seq(functions.size()));
  TW_TRY(const std::vector<size_t> order, frontend::calleesFirst(callers, all));
  std::vector<const ast::Function *> ordered;
  ordered.reserve(order.size());
  for (const size_t index : order)
    ordered.push_back(functions[index].definition);
  return ordered;
}

} // namespace tw::toy
