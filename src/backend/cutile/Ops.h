// The ops of CUDA Tile that we use. One with several meanings, such as divi, has a row for each.
#pragma once

#include "backend/cutile/Module.h"

#include <array>

namespace tw::cutile::op {

inline constexpr Option kNoFlags, kNearestEven, kMayWrap;
inline constexpr Option kWeak{0, "weak"}, kRelaxed{1, "relaxed"}, kWithinBlock{0, "tl_blk"};
inline constexpr Option kUnsigned{0, "unsigned"}, kSigned{1, "signed"};
inline constexpr Option kTowardZero{1}, kDown{2, "rounding<negative_inf>"},
    kUp{3, "rounding<positive_inf>"}, kToInteger{6};
inline constexpr Option kUnordered{0, "unordered"}, kOrdered{1, "ordered"};
inline constexpr Option kEqual{0, "equal"}, kNotEqual{1, "not_equal"}, kLess{2, "less_than"},
    kAtMost{3, "less_than_or_equal"}, kGreater{4, "greater_than"},
    kAtLeast{5, "greater_than_or_equal"};

inline constexpr std::array kPlain{kNoFlags};
inline constexpr std::array kPlainSince132{Option{.since = {13, 2}}};
inline constexpr std::array kPlainSince133{Option{.since = {13, 3}}};
inline constexpr std::array kRounded{kNoFlags, kNearestEven};
inline constexpr std::array kConverted{kNearestEven};
inline constexpr std::array kPreciseSince132{Option{.code = 5, .since = {13, 2}}};
inline constexpr std::array kPreciseSince133{Option{.code = 5, .since = {13, 3}}};
inline constexpr std::array kFlushing{Option{1, "flush_to_zero"}};
inline constexpr std::array kKeepingNan{Option{1, "propagate_nan"}};
inline constexpr std::array kWrapping{kMayWrap};
inline constexpr std::array kAsSigned{kSigned}, kAsUnsigned{kUnsigned};
inline constexpr std::array kSignedTowardZero{kSigned, kTowardZero},
    kUnsignedTowardZero{kUnsigned, kTowardZero}, kSignedDown{kSigned, kDown},
    kSignedUp{kSigned, kUp}, kUnsignedUp{kUnsigned, kUp}, kFromSigned{kSigned, kNearestEven},
    kFromUnsigned{kUnsigned, kNearestEven}, kToSigned{kSigned, kToInteger},
    kToUnsigned{kUnsigned, kToInteger};

inline constexpr std::string_view kAlike = "{0} {options} : {to}";
inline constexpr std::string_view kCast = "{0} {options} : {from} -> {to}";
inline constexpr std::string_view kLeaf = ": {to}";
inline constexpr std::string_view kExit = "{0} : {from}";

// Floats
inline constexpr OpKind kAbsF{"absf", 0, kAlike};
inline constexpr OpKind kAddF{"addf", 2, kAlike, kRounded};
inline constexpr OpKind kCeil{"ceil", 13, kAlike};
inline constexpr OpKind kCmpF{"cmpf", 14, "{options} {0} : {first} -> {to}"};
inline constexpr OpKind kCos{"cos", 18, kAlike};
inline constexpr OpKind kCosh{"cosh", 19, kAlike};
inline constexpr OpKind kDivF{"divf", 20, kAlike, kRounded};
inline constexpr OpKind kExp{"exp", 23, kAlike, kPreciseSince133};
inline constexpr OpKind kExp2{"exp2", 24, kAlike, kPlain};
inline constexpr OpKind kFlushingExp2{"exp2", 24, kAlike, kFlushing};
inline constexpr OpKind kFloor{"floor", 39, kAlike};
inline constexpr OpKind kFma{"fma", 40, kAlike, kRounded};
inline constexpr OpKind kLog{"log", 63, kAlike};
inline constexpr OpKind kLog2{"log2", 64, kAlike};
inline constexpr OpKind kMaximum{"maxf", 69, kAlike, kKeepingNan};
inline constexpr OpKind kMaxNumber{"maxf", 69, kAlike, kPlain};
inline constexpr OpKind kMinimum{"minf", 71, kAlike, kKeepingNan};
inline constexpr OpKind kMinNumber{"minf", 71, kAlike, kPlain};
inline constexpr OpKind kMmaF{"mmaf", 73, "{0} : {from}", kPlainSince133};
inline constexpr OpKind kMulF{"mulf", 76, kAlike, kRounded};
inline constexpr OpKind kNegF{"negf", 79, kAlike};
inline constexpr OpKind kPow{"fpowf", 84, kAlike};
inline constexpr OpKind kRemF{"remf", 89, kAlike};
inline constexpr OpKind kRsqrt{"rsqrt", 93, kAlike, kPlain};
inline constexpr OpKind kSin{"sin", 98, kAlike};
inline constexpr OpKind kSinh{"sinh", 99, kAlike};
inline constexpr OpKind kSqrt{"sqrt", 100, kAlike, kRounded};
inline constexpr OpKind kSubF{"subf", 103, kAlike, kRounded};
inline constexpr OpKind kTan{"tan", 105, kAlike};
inline constexpr OpKind kTanh{"tanh", 106, kAlike, kPreciseSince132};

// Integers
inline constexpr OpKind kAbsI{"absi", 1, kAlike};
inline constexpr OpKind kAddI{"addi", 3, kAlike, kWrapping};
inline constexpr OpKind kAndI{"andi", 4, kAlike};
inline constexpr OpKind kCmpI{"cmpi", 15, "{option} {0}, {lastOption} : {first} -> {to}"};
inline constexpr OpKind kDivSI{"divi", 21, kAlike, kSignedTowardZero};
inline constexpr OpKind kDivUI{"divi", 21, kAlike, kUnsignedTowardZero};
inline constexpr OpKind kFloorDivSI{"divi", 21, kAlike, kSignedDown};
inline constexpr OpKind kCeilDivSI{"divi", 21, kAlike, kSignedUp};
inline constexpr OpKind kCeilDivUI{"divi", 21, kAlike, kUnsignedUp};
inline constexpr OpKind kMaxSI{"maxi", 70, kAlike, kAsSigned};
inline constexpr OpKind kMaxUI{"maxi", 70, kAlike, kAsUnsigned};
inline constexpr OpKind kMinSI{"mini", 72, kAlike, kAsSigned};
inline constexpr OpKind kMinUI{"mini", 72, kAlike, kAsUnsigned};
inline constexpr OpKind kMmaI{"mmai", 74, "{0} {options} : {from}"};
inline constexpr OpKind kMulI{"muli", 78, kAlike, kWrapping};
inline constexpr OpKind kOrI{"ori", 82, kAlike};
inline constexpr OpKind kRemSI{"remi", 90, kAlike, kAsSigned};
inline constexpr OpKind kRemUI{"remi", 90, kAlike, kAsUnsigned};
inline constexpr OpKind kShLI{"shli", 96, kAlike, kWrapping};
inline constexpr OpKind kShRSI{"shri", 97, kAlike, kAsSigned};
inline constexpr OpKind kShRUI{"shri", 97, kAlike, kAsUnsigned};
inline constexpr OpKind kSubI{"subi", 104, kAlike, kWrapping};
inline constexpr OpKind kXOrI{"xori", 108, kAlike};

// Conversions
inline constexpr OpKind kBitcast{"bitcast", 9, kCast};
inline constexpr OpKind kExtSI{"exti", 37, kCast, kAsSigned};
inline constexpr OpKind kExtUI{"exti", 37, kCast, kAsUnsigned};
inline constexpr OpKind kFToF{"ftof", 42, kCast, kConverted};
inline constexpr OpKind kFToSI{"ftoi", 43, kCast, kToSigned};
inline constexpr OpKind kFToUI{"ftoi", 43, kCast, kToUnsigned};
inline constexpr OpKind kSIToF{"itof", 59, kCast, kFromSigned};
inline constexpr OpKind kUIToF{"itof", 59, kCast, kFromUnsigned};
inline constexpr OpKind kPtrToPtr{"ptr_to_ptr", 87, kCast};
inline constexpr OpKind kTruncI{"trunci", 107, kCast, kWrapping};

// Tiles
inline constexpr OpKind kAssume{"assume", 6, "{options}, {0} : {to}"};
inline constexpr OpKind kBroadcast{"broadcast", 11, kCast};
inline constexpr OpKind kConstant{"constant", 16, "{options} : {to}"};
inline constexpr OpKind kExtract{"extract", 38, "{head}[{tail}] : {first} -> {to}", {}, 0b1};
inline constexpr OpKind kIota{"iota", 58, kLeaf};
inline constexpr OpKind kPermute{"permute", 83, kCast};
inline constexpr OpKind kReduce{"reduce", 88, kCast, {}, 0b1};
inline constexpr OpKind kReshape{"reshape", 91, kCast};
inline constexpr OpKind kScan{"scan", 94, kCast, {}, 0b1};
inline constexpr OpKind kSelect{"select", 95, "{0} : {first}, {to}"};

// Control
inline constexpr OpKind kContinue{"continue", 17, kExit, {}, 0b1};
inline constexpr OpKind kFor{"for", 41, "", kPlainSince132, 0b1};
inline constexpr OpKind kBlockCount{"get_num_tile_blocks", 46, ": {firstResult}"};
inline constexpr OpKind kBlockId{"get_tile_block_id", 48, ": {firstResult}"};
inline constexpr OpKind kIf{"if", 50, ""};
inline constexpr OpKind kReturn{"return", 92, "", {}, 0b1};
inline constexpr OpKind kYield{"yield", 109, kExit, {}, 0b1};

// Memory. The last group of an access is its token, if it has one.
inline constexpr OpKind kLoadPointers{"load_ptr_tko", 61, "{options} {0} {token} : {from} -> {to}"};
inline constexpr OpKind kLoadView{
    "load_view_tko", 62, "{options} {0}[{1}] {token} : {from}, tile<i64> -> {to}", {}, 0b10};
inline constexpr OpKind kPartitionView{"make_partition_view", 66, kAlike};
inline constexpr OpKind kTensorView{"make_tensor_view", 67, "", {}, 0b110};
inline constexpr OpKind kToken{"make_token", 68, kLeaf};
inline constexpr OpKind kOffset{"offset", 81, kCast};
inline constexpr OpKind kStorePointers{"store_ptr_tko", 101,
                                       "{options} {0} {token} : {from} -> {to}"};
inline constexpr OpKind kStoreView{
    "store_view_tko", 102, "{options} {0}[{1}] {token} : {from}, tile<i64> -> {to}", {}, 0b10};

} // namespace tw::cutile::op
