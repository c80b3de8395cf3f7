#include "sim/ptx/Parser.h"

#include "sim/isa/LentRegisters.h"
#include "sim/isa/Opcodes.h"
#include "sim/ptx/Declaration.h"
#include "sim/ptx/Decoder.h"
#include "sim/ptx/Ranking.h"
#include "support/Limits.h"

#include <algorithm>

namespace tw::sim {
namespace {

using enum Token::Kind;

constexpr uint64_t kMaxConstBytes = 64 * 1024;
constexpr uint64_t kMaxParameterBytes = 32764;
/// Of a module's variables together, which take memory as soon as it is loaded.
constexpr uint64_t kMaxGlobalBytes = uint64_t{1} << 32;
/// Of a module. Each brx.idx has its own copy of a list.
constexpr size_t kMaxBranchTargets = 1 << 20;

class Parser {
public:
  explicit Parser(Program &program) : program(program), lexer(program.text, program.name) {}

  Status parseModule() {
    parseHeader();
    while (!lexer.at(End))
      parseModuleItem();
    for (const auto &[callee, call] : firstCalls)
      if (!callee->isDefined)
        lexer.reject(call, "'{}' is called, but this module does not define it", callee->name);
    if (lexer.error())
      return Failure(*lexer.error());
    return {};
  }

private:
  void parseHeader() {
    lexer.expect(".version");
    lexer.expect(Number, "a version");
    lexer.expect(".target");
    program.target = lexer.expect(Word, "a chip").text;
    while (lexer.takeIf(","))
      lexer.expect(Word, "a target option");
    if (!lexer.takeIf(".address_size") || !lexer.takeIf("64"))
      lexer.rejectAsUnexpected("'.address_size 64'");
  }

  void parseModuleItem() {
    if (takeAnnotation())
      return;
    const bool isExtern = lexer.takeIf(".extern");
    if (lexer.at(".visible") || lexer.at(".weak") || lexer.at(".common"))
      lexer.take();
    if (lexer.at(".entry") || lexer.at(".func"))
      parseFunction();
    else if (lexer.at(".global") || lexer.at(".const") || lexer.at(".shared"))
      parseVariables(nullptr, isExtern);
    else
      lexer.rejectAsUnexpected("a function or a variable");
  }

  /// Debug information and hints.
  bool takeAnnotation() {
    if (lexer.at(".loc"))
      program.sources.parseLocation(lexer);
    else if (lexer.at(".file"))
      program.sources.parseFile(lexer);
    else if (lexer.takeIf(".pragma"))
      parsePragma();
    else if (lexer.at(".section"))
      skipPast("}");
    else
      return false;
    return true;
  }

  void parsePragma() {
    constexpr std::string_view kUsedBytes = "\"used_bytes_mask ";
    if (const std::string_view text = lexer.peek().text; text.starts_with(kUsedBytes))
      statement.usedBytes =
          std::strtoul(std::string(text.substr(kUsedBytes.size())).c_str(), nullptr, 0);
    skipPast(";");
  }

  void skipPast(std::string_view spelling) {
    while (!lexer.at(End) && !lexer.at(spelling))
      lexer.take();
    lexer.expect(spelling);
  }

  //===--- Variables ---===//

  /// `builder` is null outside of functions.
  void parseVariables(FunctionBuilder *builder, bool isExtern) {
    const Declaration common = parseDeclarationType(lexer);
    do {
      const Declaration variable = parseDeclarator(lexer, common, moduleSymbols);
      if (lexer.error())
        return;
      const Symbol symbol{.kind = Symbol::Kind::Variable,
                          .space = variable.space == Space::Param ? Space::Local : variable.space,
                          .value = place(variable, builder, isExtern),
                          .size = variable.size};
      if (builder)
        builder->declare(variable.name, symbol);
      else if (!moduleSymbols.emplace(variable.name.text, symbol).second)
        lexer.reject(variable.name, "'{}' is declared twice", variable.name.text);
    } while (lexer.takeIf(","));
    lexer.expect(";");
  }

  uint64_t place(const Declaration &variable, FunctionBuilder *builder, bool isExtern) {
    if (variable.space == Space::Shared) {
      program.sharedVariables.push_back(
          {variable.name.text, variable.size, variable.alignment, isExtern});
      return program.sharedVariables.size() - 1;
    }
    if (isExtern)
      lexer.reject(variable.name, "'{}' is defined in another module", variable.name.text);
    if (variable.space == Space::Global)
      return placeGlobal(variable);
    if (variable.space == Space::Const)
      return placeConst(variable);
    return builder->allocateLocal(variable.size, variable.alignment);
  }

  Address placeGlobal(const Declaration &variable) {
    globalBytes += variable.size;
    if (globalBytes > kMaxGlobalBytes)
      lexer.reject(variable.name, "a module's global variables may take {} GiB",
                   kMaxGlobalBytes >> 30);
    if (lexer.error())
      return 0;
    const Result<Address> address =
        program.memory->allocate(variable.size, std::string(variable.name.text));
    if (!address) {
      lexer.reject(variable.name, "{}", address.error().message);
      return 0;
    }
    program.globalVariables.push_back(*address);
    variable.initialize(*program.memory->bytesAt(*address, variable.size));
    return *address;
  }

  Address placeConst(const Declaration &variable) {
    const Extent extent{alignUp(program.constBytes.size(), variable.alignment), variable.size,
                        variable.name.text};
    if (extent.end() > kMaxConstBytes) {
      lexer.reject(variable.name, "constant memory has only {} bytes", kMaxConstBytes);
      return 0;
    }
    program.constVariables.push_back(extent);
    program.constBytes.resize(extent.end());
    variable.initialize(std::span(program.constBytes).subspan(extent.start));
    return extent.start;
  }

  //===--- Functions ---===//

  void parseFunction() {
    const bool isKernel = lexer.take().text == ".entry";
    const std::vector<Declaration> results = parseParameters();
    const Token name = lexer.expect(Word, "the function's name");
    const std::vector<Declaration> parameters = parseParameters();
    Function &function = declareFunction(name);
    Kernel kernel{.program = &program, .entry = &function};
    for (const Declaration &parameter : parameters)
      kernel.parameterTypes.push_back(parameter.type);
    while (lexer.at(Directive))
      parseFunctionDirective(kernel);
    const bool hasBody = !lexer.takeIf(";");
    if (function.isDefined) {
      if (hasBody)
        lexer.reject(name, "'{}' is defined twice", name.text);
      return;
    }

    Function declared{.name = name.text, .line = name.line, .isKernel = isKernel};
    std::swap(function, declared);
    FunctionBuilder builder(function, moduleSymbols, lexer);
    function.results = declareParameters(builder, results);
    function.parameters = declareParameters(builder, parameters);
    if (declared.line != 0 && !haveSameSignature(function, declared))
      lexer.reject(name, "'{}' was declared differently at line {}", name.text, declared.line);
    if (!hasBody)
      return;
    function.isDefined = true;
    parseBody(builder);
    if (isKernel)
      program.kernels.push_back(std::move(kernel));
  }

  static bool haveSameSignature(const Function &a, const Function &b) {
    return a.isKernel == b.isKernel && haveSameSizes(a.parameters, b.parameters) &&
           haveSameSizes(a.results, b.results);
  }

  Function &declareFunction(const Token &name) {
    const Symbol fresh{.kind = Symbol::Kind::Function, .value = program.functions.size()};
    const auto [entry, isNew] = moduleSymbols.emplace(name.text, fresh);
    if (entry->second.kind != Symbol::Kind::Function)
      lexer.reject(name, "'{}' is declared twice", name.text);
    else if (!isNew)
      return program.functions[entry->second.value];
    return program.functions.emplace_back();
  }

  std::vector<Declaration> parseParameters() {
    std::vector<Declaration> parameters;
    if (!lexer.takeIf("(") || lexer.takeIf(")"))
      return parameters;
    do {
      if (!lexer.at(".param"))
        lexer.rejectAsUnexpected("'.param'");
      const Declaration type = parseDeclarationType(lexer);
      parameters.push_back(parseDeclarator(lexer, type, moduleSymbols));
    } while (lexer.takeIf(","));
    lexer.expect(")");
    return parameters;
  }

  std::vector<Extent> declareParameters(FunctionBuilder &builder,
                                        const std::vector<Declaration> &parameters) {
    const bool isKernel = builder.function.isKernel;
    std::vector<Extent> extents;
    for (const Declaration &parameter : parameters) {
      const uint64_t start =
          isKernel ? alignUp(extents.empty() ? 0 : extents.back().end(), parameter.alignment)
                   : builder.allocateLocal(parameter.size, parameter.alignment);
      extents.push_back({start, parameter.size, parameter.name.text});
      if (isKernel && extents.back().end() > kMaxParameterBytes)
        lexer.reject(parameter.name, "a kernel's parameters may take only {} bytes",
                     kMaxParameterBytes);
      builder.declare(parameter.name, {.kind = Symbol::Kind::Variable,
                                       .space = isKernel ? Space::Param : Space::Local,
                                       .value = start,
                                       .size = parameter.size});
    }
    return extents;
  }

  void parseFunctionDirective(Kernel &kernel) {
    if (takeAnnotation() || lexer.takeIf(".noreturn") || lexer.takeIf(".explicitcluster"))
      return;
    const Token directive = lexer.take();
    if (directive.text == ".reqntid")
      kernel.requiredBlock = parseDim3();
    else if (directive.text == ".maxntid")
      kernel.largestBlock = parseDim3();
    else if (directive.text == ".reqnctapercluster")
      kernel.cluster = parseDim3();
    else if (directive.text == ".maxnreg")
      kernel.mostRegisters = parseLiteral(lexer).bits;
    else if (directive.text == ".minnctapersm")
      kernel.leastBlocksPerCore = std::max<uint64_t>(parseLiteral(lexer).bits, 1);
    else if (directive.text == ".maxclusterrank" || directive.text == ".language")
      parseLiteral(lexer);
    else
      lexer.reject(directive, "the simulator does not know the directive '{}'", directive.text);
  }

  Dim3 parseDim3() {
    Dim3 sizes{.x = uint32_t(parseLiteral(lexer).bits)};
    if (lexer.takeIf(","))
      sizes.y = parseLiteral(lexer).bits;
    if (lexer.takeIf(","))
      sizes.z = parseLiteral(lexer).bits;
    return sizes;
  }

  void parseBody(FunctionBuilder &builder) {
    lexer.expect("{");
    while (builder.depth() > 0 && !lexer.error()) {
      if (lexer.at("{"))
        openScope(builder);
      else if (lexer.at("}"))
        closeScope(builder);
      else if (lexer.at(Directive))
        parseBodyDirective(builder);
      else
        parseLabelOrInstruction(builder);
    }
    if (lexer.error())
      return;
    watchLentRegisters(builder);
    rankSteps(builder.function);
    branchTargets += builder.function.targets.size();
  }

  void openScope(FunctionBuilder &builder) {
    const Token brace = lexer.take();
    if (builder.depth() == kMaxNesting)
      lexer.reject(brace, "brackets nest more than {} deep", kMaxNesting);
    builder.openScope();
  }

  void closeScope(FunctionBuilder &builder) {
    const Token brace = lexer.take();
    if (builder.depth() == 1) {
      builder.function.steps.push_back(implicitReturn(brace.line));
      program.sources.endFunction(brace.line + 1);
    }
    builder.closeScope();
  }

  void parseBodyDirective(FunctionBuilder &builder) {
    if (takeAnnotation())
      return;
    if (lexer.takeIf(".reg"))
      return parseRegisters(builder);
    parseVariables(&builder, lexer.takeIf(".extern"));
  }

  void parseRegisters(FunctionBuilder &builder) {
    const Type type = parseTypeDirective(lexer);
    do {
      const Token name = lexer.expect(Word, "a register's name");
      if (lexer.takeIf("<")) {
        builder.declareRegisters(name, type, parseLiteral(lexer).bits);
        lexer.expect(">");
      } else {
        builder.declareRegister(name, type);
      }
    } while (lexer.takeIf(","));
    lexer.expect(";");
  }

  void parseLabelOrInstruction(FunctionBuilder &builder) {
    statement.guard = lexer.takeIf("@") ? std::optional(parseOperand(lexer)) : std::nullopt;
    statement.opcode = lexer.expect(Word, "an instruction");
    if (!statement.guard && lexer.takeIf(":"))
      return parseLabelled(builder, statement.opcode);
    const std::optional<uint8_t> opcode = findOpcode(statement.opcode.text);
    if (!opcode)
      return lexer.reject(statement.opcode, "the simulator does not know the instruction '{}'",
                          statement.opcode.text);

    statement.operands.clear();
    if (!lexer.at(";")) {
      do
        statement.operands.push_back(parseOperand(lexer));
      while (lexer.takeIf(","));
    }
    lexer.expect(";");
    if (lexer.error())
      return;
    const size_t knownCallees = builder.function.callees.size();
    Decoder(statement, builder, program, lexer).decode(*opcode);
    statement.usedBytes.reset();
    if (branchTargets + builder.function.targets.size() > kMaxBranchTargets)
      lexer.reject(statement.opcode, "a module's branches may have {} targets", kMaxBranchTargets);
    if (builder.function.callees.size() > knownCallees)
      firstCalls.emplace_back(builder.function.callees.back(), statement.opcode);
  }

  void parseLabelled(FunctionBuilder &builder, const Token &label) {
    if (lexer.at(".callprototype") ||
        lexer.at(".calltargets")) // A call is checked when it is made.
      return skipPast(";");
    if (!lexer.takeIf(".branchtargets"))
      return builder.defineLabel(label);
    do
      builder.targetLists[label.text].push_back(lexer.expect(Word, "a label"));
    while (lexer.takeIf(","));
    lexer.expect(";");
  }

  Program &program;
  Lexer lexer;
  SymbolTable moduleSymbols;
  std::vector<std::pair<const Function *, Token>> firstCalls;
  uint64_t globalBytes = 0;
  size_t branchTargets = 0; // of the earlier functions
  Statement statement;      // kept for its capacity
};

} // namespace

Status parse(Program &program) { return Parser(program).parseModule(); }

} // namespace tw::sim
