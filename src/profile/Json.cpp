#include "profile/Report.h"

#include "support/Places.h"

#include <nlohmann/json.hpp>

namespace tw::profile {
namespace {

using Json = nlohmann::ordered_json;

/// A count is written without a fraction, and what is unknown as null.
Json figure(double value) {
  constexpr double kLargestExact = 0x1p53;
  return value == std::trunc(value) && std::abs(value) < kLargestExact
             ? Json(static_cast<int64_t>(value))
             : Json(value);
}

Json spreadOf(const Times &times) {
  Json json;
  if (times.samples == 0)
    return json;
  json["least"] = times.least;
  json["lower_quartile"] = times.lowerQuartile;
  json["upper_quartile"] = times.upperQuartile;
  json["samples"] = times.samples;
  return json;
}

Json rooflineOf(const KernelReport &kernel) {
  Json json;
  if (!kernel.hasRoofline())
    return json;
  json["share"] = kernel.share();
  json["bound"] = kernel.bound();
  json["limit_seconds"] = kernel.limitSeconds();
  json["peak_gflops"] = kernel.peak / 1e9;
  json["peak_gbytes"] = kernel.bandwidth / 1e9;
  return json;
}

Json resourcesOf(const KernelReport &kernel) {
  Json json;
  if (!kernel.resources)
    return json;
  json["registers"] = kernel.resources->registers;
  json["threads"] = kernel.resources->threads;
  json["shared_bytes"] = kernel.resources->sharedBytes;
  json["occupancy"] = kernel.resources->occupancy;
  return json;
}

Json describe(const KernelReport &kernel, const Report &report) {
  Json json;
  json["name"] = kernel.name;
  json["source"] = Json::array();
  json["nodes"] = nodeNamesOf(kernel.lines);
  for (const SourceLocation &line : kernel.lines) {
    if (isNode(line))
      continue;
    Json &place = json["source"].emplace_back();
    place["file"] = line.file;
    place["line"] = line.line;
  }
  json["seconds"] = kernel.times.median;
  json["spread"] = spreadOf(kernel.times);
  json["flops"] = figure(kernel.flops);
  json["bytes"] = figure(kernel.bytes);
  json["gflops"] = kernel.flops / kernel.times.median / 1e9;
  json["gbytes"] = kernel.bytes / kernel.times.median / 1e9;
  json["roofline"] = rooflineOf(kernel);
  json["resources"] = resourcesOf(kernel);
  json["counters"] = Json::object();
  for (size_t index = 0; index < report.counters.size(); ++index)
    json["counters"][report.counters[index].name] = figure(kernel.counters[index]);
  return json;
}

Json obstaclesOf(const Report &report) {
  Json json = Json::object();
  const auto add = [&](const std::string &name, const std::optional<Obstacle> &obstacle) {
    if (obstacle) {
      json[name]["reason"] = obstacle->reason;
      json[name]["remedy"] = obstacle->remedy;
    }
  };
  add("roofline", report.noRoofline);
  for (const CounterReport &counter : report.counters)
    add(counter.name, counter.obstacle);
  return json;
}

/// A file's name need not be UTF-8.
std::string textOf(const Json &json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json &addEvent(Json &trace, const std::string &name, const char *phase) {
  Json &event = trace["traceEvents"].emplace_back();
  event["name"] = name;
  event["ph"] = phase;
  event["pid"] = 1;
  event["tid"] = 1;
  return event;
}

} // namespace

std::string toJson(const Report &report) {
  Json json;
  json["function"] = report.function;
  json["target"] = report.target;
  json["device"] = report.device;
  json["device_description"] = report.deviceDescription;
  json["seconds"] = report.times.median;
  json["spread"] = spreadOf(report.times);
  json["kernels"] = Json::array();
  for (const KernelReport &kernel : report.kernels)
    json["kernels"].push_back(describe(kernel, report));
  json["unavailable"] = obstaclesOf(report);
  return textOf(json);
}

std::string toTrace(const Report &report) {
  Json trace;
  trace["displayTimeUnit"] = "ns";
  addEvent(trace, "process_name", "M")["args"]["name"] = report.function;
  addEvent(trace, "thread_name", "M")["args"]["name"] = report.device;
  // Without times, the kernels are instants in their order.
  const bool isTimed = report.times.samples > 0;
  double order = 0;
  for (const KernelReport &kernel : report.kernels) {
    Json &event = addEvent(trace, kernel.name, isTimed ? "X" : "i");
    event["cat"] = "kernel";
    event["ts"] = isTimed ? 1e6 * kernel.typical.start : order++;
    if (isTimed)
      event["dur"] = 1e6 * kernel.typical.seconds;
    event["args"] = describe(kernel, report);
    event["args"]["source"] = kernel.source();
  }
  return textOf(trace);
}

} // namespace tw::profile
