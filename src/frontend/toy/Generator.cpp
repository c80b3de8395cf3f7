#include "frontend/toy/Generator.h"

#include "frontend/toy/Definitions.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace tw::toy {
namespace {

struct TypedValue {
  Value value; // null for a call that gives nothing
  const ast::Struct *definition = nullptr;

  ValueType type() const { return {value.getType(), definition}; }
};

std::string describe(Type type) {
  auto record = dyn_cast<StructType>(type);
  if (!record)
    return "tensor";
  return "{" + llvm::join(llvm::map_range(record.getFields(), describe), ", ") + "}";
}

/// As "a tensor", "the struct Layer {tensor, tensor}" or "a struct {tensor}".
std::string describeType(const ValueType &type) {
  if (type.definition != nullptr)
    return fmt::format("the struct {} {}", type.definition->name, describe(type.type));
  return (isa<StructType>(type.type) ? "a struct " : "a ") + describe(type.type);
}

class FunctionGenerator {
public:
  FunctionGenerator(const ast::File &file, Definitions &definitions, FloatType numberType)
      : file(file), definitions(definitions), builder(numberType.getContext()),
        tensorType(UnrankedTensorType::get(numberType)) {}

  Result<OwningOpRef<FuncOp>> run(const ast::Function &definition) {
    OwningOpRef<FuncOp> function =
        FuncOp::create(builder, locate(definition.position), definition.name,
                       builder.getFunctionType({}, {}), nullptr, nullptr);
    if (definition.name != "main")
      function->setPrivate();
    Block &body = function->getBody().emplaceBlock();
    builder.setInsertionPointToEnd(&body);
    for (const ast::Declaration &parameter : definition.parameters) {
      TW_TRY(const ValueType type, definitions.typeOf(parameter));
      const Value argument = body.addArgument(type.type, locate(parameter.position));
      TW_CHECK(declare(parameter, {argument, type.definition}));
    }
    TW_TRY(const TypedValue returned, emitBody(definition));
    SmallVector<Type> resultTypes;
    if (returned.value) {
      resultTypes.push_back(withoutShape(returned.value.getType()));
      definitions.findFunction(definition.name)->result = {resultTypes[0], returned.definition};
    }
    function->setType(builder.getFunctionType(body.getArgumentTypes(), resultTypes));
    return function;
  }

private:
  Location locate(Position position) {
    return FileLineColLoc::get(builder.getContext(), file.name, position.line, position.column);
  }

  template <typename... Args>
  Failure error(Position position, fmt::format_string<Args...> format, Args &&...args) const {
    return fail(ErrorKind::Input, format, std::forward<Args>(args)...).at(file.locate(position));
  }

  Type withoutShape(Type type) const { return isa<TensorType>(type) ? Type(tensorType) : type; }

  Status declare(const ast::Declaration &declaration, TypedValue value) {
    if (!variables.try_emplace(declaration.name, value).second)
      return error(declaration.position, "'{}' is declared already", declaration.name)
          .note("values never change, so give this one another name");
    return {};
  }

  /// Gives what the function returns. Statements after a return are never reached.
  Result<TypedValue> emitBody(const ast::Function &definition) {
    for (const ast::Statement &statement : definition.body) {
      if (const auto *variable = std::get_if<ast::Declaration>(&statement))
        TW_CHECK(emitDeclaration(*variable));
      else if (const auto *call = std::get_if<ast::Expr>(&statement))
        TW_CHECK(emit(std::get<ast::Call>(call->node), call->position));
      else
        return emitReturn(std::get<ast::Return>(statement));
    }
    return emitReturn({definition.position});
  }

  Result<TypedValue> emitReturn(const ast::Return &end) {
    TypedValue returned;
    if (end.value) {
      TW_TRY(returned, emitValue(*end.value));
    }
    ReturnOp::create(builder, locate(end.position),
                     end.value ? ValueRange(returned.value) : ValueRange());
    return returned;
  }

  Status emitDeclaration(const ast::Declaration &variable) {
    TW_TRY(const ValueType type, definitions.typeOf(variable));
    const bool takesAnyType = variable.structName.empty() && !variable.shape;
    TW_TRY(TypedValue value, takesAnyType ? emitValue(*variable.value)
                                          : emitAs(*variable.value, type, variable.name));
    if (variable.shape)
      value.value = ReshapeOp::create(builder, locate(variable.position),
                                      tensorType.clone(*variable.shape), value.value);
    return declare(variable, value);
  }

  Result<TypedValue> emitValue(const ast::Expr &expr) {
    TW_TRY(const TypedValue result,
           std::visit([&](const auto &node) { return emit(node, expr.position); }, expr.node));
    if (!result.value)
      return error(expr.position, "'{}' returns nothing, so this call has no value",
                   std::get<ast::Call>(expr.node).callee);
    return result;
  }

  /// `user` is the name or the operator that needs this type.
  Result<TypedValue> emitAs(const ast::Expr &expr, const ValueType &wanted, std::string_view user) {
    TW_TRY(const TypedValue result, emitValue(expr));
    if (withoutShape(result.value.getType()) != wanted.type ||
        (result.definition != nullptr && result.definition != wanted.definition))
      return error(expr.position, "'{}' needs {} here, but this is {}", user, describeType(wanted),
                   describeType(result.type()));
    return TypedValue{result.value, wanted.definition};
  }

  std::pair<Attribute, Type> literalOf(const ast::Tensor &tensor) {
    const Type numberType = tensorType.getElementType();
    const auto numbers = llvm::map_to_vector(tensor.elements, [&](double element) {
      APFloat number(element);
      bool wasRounded = false;
      number.convert(cast<FloatType>(numberType).getFloatSemantics(), APFloat::rmNearestTiesToEven,
                     &wasRounded);
      return number;
    });
    return {DenseElementsAttr::get(tensorType.clone(tensor.shape), numbers), tensorType};
  }

  std::pair<Attribute, Type> literalOf(const ast::Record &record) {
    SmallVector<Attribute> values;
    SmallVector<Type> types;
    for (const ast::Expr &field : record.fields) {
      const auto *tensor = std::get_if<ast::Tensor>(&field.node);
      std::tie(values.emplace_back(), types.emplace_back()) =
          tensor ? literalOf(*tensor) : literalOf(std::get<ast::Record>(field.node));
    }
    return {builder.getArrayAttr(values), StructType::get(builder.getContext(), types)};
  }

  Result<TypedValue> emit(const ast::Tensor &tensor, Position position) {
    return TypedValue{ConstantOp::create(builder, locate(position), tensorType.clone(tensor.shape),
                                         literalOf(tensor).first)};
  }

  Result<TypedValue> emit(const ast::Record &record, Position position) {
    const auto [value, type] = literalOf(record);
    return TypedValue{
        StructConstantOp::create(builder, locate(position), type, cast<ArrayAttr>(value))};
  }

  Result<TypedValue> emit(const ast::Variable &variable, Position position) {
    const auto found = variables.find(variable.name);
    if (found == variables.end())
      return error(position, "there is no variable '{}'", variable.name);
    return found->second;
  }

  Result<TypedValue> emit(const ast::Chain &chain, Position) {
    const std::string symbol(1, chain.operators.front().symbol);
    TW_TRY(TypedValue left, symbol == "." ? emitValue(chain.operands.front())
                                          : emitAs(chain.operands.front(), {tensorType}, symbol));
    for (auto [op, right] : llvm::zip(chain.operators, llvm::drop_begin(chain.operands))) {
      TW_TRY(left, op.symbol == '.' ? emitField(left, op, right) : emitArithmetic(left, op, right));
    }
    return left;
  }

  Result<TypedValue> emitArithmetic(TypedValue left, const ast::Operator &op,
                                    const ast::Expr &expr) {
    if (op.symbol == '-')
      return error(op.position, "Toy has no subtraction: its operators are + and *");
    TW_TRY(const TypedValue right, emitAs(expr, {tensorType}, {&op.symbol, 1}));
    const Location location = locate(op.position);
    if (op.symbol == '+')
      return TypedValue{AddOp::create(builder, location, tensorType, left.value, right.value)};
    return TypedValue{MulOp::create(builder, location, tensorType, left.value, right.value)};
  }

  Result<TypedValue> emitField(TypedValue record, const ast::Operator &op, const ast::Expr &expr) {
    const auto *name = std::get_if<ast::Variable>(&expr.node);
    if (name == nullptr)
      return error(expr.position, "expected the name of a field after '.'");
    if (record.definition != nullptr)
      for (auto [index, field] : llvm::enumerate(record.definition->fields))
        if (field.name == name->name) {
          TW_TRY(const ValueType type, definitions.typeOf(field));
          return TypedValue{
              StructAccessOp::create(builder, locate(op.position), type.type, record.value, index),
              type.definition};
        }
    return error(expr.position, "{} has no field '{}'", describeType(record.type()), name->name);
  }

  Result<SmallVector<Value>> emitArguments(const ast::Call &call, Position position,
                                           ArrayRef<ValueType> types) {
    if (call.arguments.size() != types.size())
      return error(position, "'{}' takes {} argument{}, but is given {}", call.callee, types.size(),
                   types.size() == 1 ? "" : "s", call.arguments.size());
    SmallVector<Value> values;
    for (auto [argument, type] : llvm::zip(call.arguments, types)) {
      TW_TRY(const TypedValue value, emitAs(argument, type, call.callee));
      values.push_back(value.value);
    }
    return values;
  }

  Result<TypedValue> emit(const ast::Call &call, Position position) {
    if (const FunctionInfo *callee = definitions.findFunction(call.callee))
      return emitCall(*callee, call, position);
    if (!isBuiltIn(call.callee))
      return error(position, "there is no function '{}'", call.callee);
    const SmallVector<ValueType> types(call.callee == "matmul" ? 2 : 1, {tensorType});
    TW_TRY(const SmallVector<Value> inputs, emitArguments(call, position, types));
    const Location location = locate(position);
    if (call.callee == "matmul")
      return TypedValue{MatmulOp::create(builder, location, tensorType, inputs[0], inputs[1])};
    if (call.callee == "transpose")
      return TypedValue{TransposeOp::create(builder, location, tensorType, inputs[0])};
    PrintOp::create(builder, location, inputs[0]);
    return TypedValue{};
  }

  Result<TypedValue> emitCall(const FunctionInfo &callee, const ast::Call &call,
                              Position position) {
    SmallVector<ValueType> types;
    for (const ast::Declaration &parameter : callee.definition->parameters) {
      TW_TRY(types.emplace_back(), definitions.typeOf(parameter));
    }
    TW_TRY(const SmallVector<Value> inputs, emitArguments(call, position, types));
    auto op = GenericCallOp::create(builder, locate(position),
                                    callee.result ? TypeRange(callee.result->type) : TypeRange(),
                                    call.callee, inputs);
    return callee.result ? TypedValue{op.getResult(0), callee.result->definition} : TypedValue{};
  }

  const ast::File &file;
  Definitions &definitions;
  OpBuilder builder;
  TensorType tensorType;
  llvm::StringMap<TypedValue> variables;
};

} // namespace

Result<OwningOpRef<ModuleOp>> generate(const ast::File &file, FloatType numberType) {
  TW_TRY(Definitions definitions, Definitions::collect(file, UnrankedTensorType::get(numberType)));
  TW_TRY(const auto order, definitions.functionsInCallOrder());
  OwningOpRef<ModuleOp> module =
      ModuleOp::create(FileLineColLoc::get(numberType.getContext(), file.name, 1, 1));
  for (const ast::Function *definition : order) {
    TW_TRY(auto function, FunctionGenerator(file, definitions, numberType).run(*definition));
    module->push_back(function.release());
  }
  return module;
}

} // namespace tw::toy
