#include "tune/Job.h"

#include <nlohmann/json.hpp>

namespace tw::tune {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BufferRange, first, count, isArgument)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Task, kernel, buffers, allowTf32, threads, device)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Candidate, target, generator, schedule)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Job, task, candidates, isRace, bestSeconds, compileLimit,
                                   runLimit)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, outcome, samples, detail)

namespace {

using Json = nlohmann::json;

std::string textOf(const Json &json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Failure unreadable(const Json::exception &error) {
  return fail(ErrorKind::Device, "a worker has another version of Tilewright ({})", error.what());
}

} // namespace

std::string encode(const Job &job) { return textOf(job); }

std::string encode(const Reply &reply) {
  if (reply)
    return textOf(*reply);
  const Error &error = reply.error();
  return textOf({{"kind", error.kind}, {"message", error.message}, {"notes", error.notes}});
}

Result<Job> decodeJob(std::string_view bytes) {
  try {
    return Json::parse(bytes).get<Job>();
  } catch (const Json::exception &error) {
    return unreadable(error);
  }
}

Reply decodeReply(std::string_view bytes) {
  try {
    const Json json = Json::parse(bytes);
    if (json.is_array())
      return json.get<std::vector<Finding>>();
    return Failure({json.at("kind"), json.at("message"), {}, json.at("notes")});
  } catch (const Json::exception &error) {
    return unreadable(error);
  }
}

} // namespace tw::tune
