#include "schedule/Keys.h"

#include <algorithm>
#include <span>

namespace tw {
namespace {

using enum Key::Kind;
using Keys = std::vector<const Key *>;

constexpr int64_t kWholeAxis = INT64_MAX;
/// Each one is code of its own, and the segments of two axes multiply.
constexpr int kMaxSegments = 1024;
/// A split reduction keeps a copy of the result for each of its parts.
constexpr int64_t kMostParts = 64;
constexpr int64_t kMostTrips = int64_t{1} << 22; // for so many parts; a longer loop gets more

/// What the keys so far have said of one axis.
struct Progress {
  bool hasLoop = false;
  int64_t left = kWholeAxis;      // the most that the loops leave of it
  const Key *tile = nullptr;      // the last in this dictionary
  const Entry *segment = nullptr; // the closed one around this dictionary
  int64_t segmentLength = 0;
  Loop replaced; // the annotations of a loop whose place the segments take
};

/// All that lies outside a dictionary.
struct Path {
  std::vector<Progress> axes;
  std::vector<Loop> loops;
  const Key *vector = nullptr; // the first that is vectorized
};

Keys pointersTo(const std::vector<Key> &keys) {
  Keys pointers;
  for (const Key &key : keys)
    pointers.push_back(&key);
  return pointers;
}

/// The extent of the axis's next tile, or the largest in the segments that follow. It is
/// kWholeAxis if segments of this axis come first, and 0 if nothing does.
int64_t nextExtent(std::span<const Key *const> keys, int axis) {
  int64_t largest = 0;
  for (const Key *key : keys) {
    if (key->axis == axis)
      return std::max(largest, key->kind == Tile ? key->extent : kWholeAxis);
    if (key->kind == Segment)
      largest = std::max(largest, nextExtent(pointersTo(key->body), axis));
  }
  return largest;
}

bool mentions(const std::vector<Key> &keys, int axis) {
  return std::ranges::any_of(
      keys, [&](const Key &key) { return key.axis == axis || mentions(key.body, axis); });
}

Status checkAt(const Entry &entry, const Schedule &schedule, const IterationSpace &space) {
  const Status status = checkSchedule(schedule, space);
  return status ? status : Failure(status.error()).at(entry.location);
}

class Follower {
public:
  Follower(Spelling spelling, const IterationSpace &space) : spelling(spelling), space(space) {}

  Result<Schedule> run(const std::vector<Key> &keys) {
    Schedule schedule;
    TW_TRY(schedule.nest, follow(pointersTo(keys), {std::vector<Progress>(space.axes.size())}));
    if (vectorAxis)
      schedule.vectorAxis = space.axes[*vectorAxis].name;
    return schedule;
  }

private:
  Result<Nest> follow(const Keys &keys, Path path) {
    const auto outside = std::ssize(path.loops);
    Nest nest;
    auto key = keys.begin();
    std::vector<bool> isVector(space.axes.size());
    for (; key != keys.end() && (*key)->kind != Segment; ++key) {
      TW_CHECK(enter(**key, {key + 1, keys.end()}, path));
      isVector[(*key)->axis] = (*key)->isVector;
    }
    if (key != keys.end())
      TW_CHECK(split({key, keys.end()}, path, nest));
    else
      endLeaf(isVector, path);
    nest.loops.assign(path.loops.begin() + outside, path.loops.end());
    return nest;
  }

  /// The tile has one element of each axis that is not vectorized.
  void endLeaf(const std::vector<bool> &isVector, Path &path) {
    std::optional<int> lanes;
    for (int axis = 0; axis < std::ssize(space.axes); ++axis) {
      const bool isWide = path.axes[axis].left > 1;
      if (isWide && !isVector[axis])
        path.loops.push_back({space.axes[axis].name});
      else if (isWide && space.axes[axis].size != 1 && (!lanes || !space.axes[axis].isReduced))
        lanes = axis;
    }
    vectorAxis = vectorAxis ? vectorAxis : lanes;
  }

  static Status checkFits(const Entry &entry, int64_t extent, const Progress &axis) {
    if (axis.tile != nullptr && extent > axis.tile->extent)
      return refuseAt(entry, "is larger than '{}', which comes before it", axis.tile->entry->key);
    if (axis.segment != nullptr && extent > axis.segmentLength)
      return refuseAt(entry, "is larger than the segment '{}' around it", axis.segment->key);
    return {};
  }

  Status enter(const Key &key, std::span<const Key *const> inner, Path &path) const {
    const Entry &entry = *key.entry;
    Progress &axis = path.axes[key.axis];
    if (key.kind == Axis && std::exchange(axis.hasLoop, true))
      return refuseAt(entry, "has its loop already").note("a segment supplies that of its axis");
    if (!axis.hasLoop)
      return refuseAt(entry, "comes before the loop over its axis");
    if (path.vector != nullptr && !key.isVector)
      return refuseAt(entry, "must be vectorized, since it lies inside '{}'",
                      path.vector->entry->key);
    if (key.kind == Tile) {
      TW_CHECK(checkFits(entry, key.extent, axis));
      axis.tile = &key;
      // Another segment has a larger tile, which set the step of the loop that they share.
      if (key.extent < axis.left && path.vector == nullptr) {
        axis.left = key.extent;
        path.loops.push_back({space.axes[key.axis].name, key.extent});
      }
    }
    if (key.isVector) {
      path.vector = path.vector != nullptr ? path.vector : &key;
      return {};
    }
    const int64_t step = std::max<int64_t>(nextExtent(inner, key.axis), 1);
    if (step == kWholeAxis) {
      axis.replaced = key.loop;
      return {};
    }
    addLoop(key, step, path);
    return checkAt(entry, {{path.loops}}, space);
  }

  void addLoop(const Key &key, int64_t step, Path &path) const {
    const tw::Axis &axis = space.axes[key.axis];
    Loop loop = key.loop;
    loop.axis = axis.name;
    loop.step = step;
    const int64_t left = std::exchange(path.axes[key.axis].left, step);
    const int64_t length = std::min(left, axis.size.constant().value_or(left));
    const int64_t trips =
        length == kWholeAxis ? length : std::max<int64_t>(ceilDiv(length, step), 1);
    loop.unroll = std::min(loop.unroll, trips);
    if (loop.parallel && axis.isReduced && trips > kMostParts) {
      loop.parallel = false;
      Loop parts{axis.name, ceilDiv(std::min(trips, kMostTrips), kMostParts) * step, true};
      if (length == kWholeAxis)
        std::tie(parts.shares, parts.unit) = std::pair(kMostParts, step);
      path.loops.push_back(parts);
    }
    path.loops.push_back(loop);
  }

  /// `keys` start with a segment. Those that are not segments of its axis go inside each one.
  Status split(const Keys &keys, const Path &path, Nest &nest) {
    const int axis = keys.front()->axis;
    Keys segments;
    Keys shared;
    for (const Key *key : keys)
      (key->kind == Segment && key->axis == axis ? segments : shared).push_back(key);
    if (path.vector != nullptr)
      return refuseAt(*keys.front()->entry, "cannot lie inside '{}', which is vectorized",
                      path.vector->entry->key);

    nest.splitAxis = space.axes[axis].name;
    std::optional<int64_t> cut = 0;
    for (const Key *key : segments) {
      if (!cut)
        return refuseAt(*key->entry, "follows a segment that reaches the end of the axis");
      const int64_t begin = *cut;
      TW_TRY(cut, endOf(*key, begin));
      TW_TRY(Nest inside, followSegment(*key, cut ? *cut - begin : kWholeAxis, shared, path));
      nest.segments.push_back({cut, std::move(inside)});
    }
    if (cut)
      return refuseAt(*segments.back()->entry, "is the last segment, so it must have no end");
    return {};
  }

  static Result<std::optional<int64_t>> endOf(const Key &segment, int64_t cut) {
    if (const int64_t begin = segment.begin.value_or(cut); begin != cut)
      return refuseAt(*segment.entry, "starts at {} and not at {}, so elements would be {}", begin,
                      cut, begin > cut ? "skipped" : "repeated");
    const std::optional<int64_t> end = segment.length ? cut + *segment.length : segment.end;
    if (end && *end <= cut)
      return refuseAt(*segment.entry, "is empty: it starts at {} and ends at {}", cut, *end);
    return end;
  }

  Result<Nest> followSegment(const Key &segment, int64_t length, const Keys &shared, Path path) {
    if (++segmentCount > kMaxSegments)
      return refuseAt(*segment.entry, "makes more than {} segments in all", kMaxSegments);
    Progress &axis = path.axes[segment.axis];
    if (length != kWholeAxis) {
      TW_CHECK(checkFits(*segment.entry, length, axis));
      axis.segment = segment.entry;
      axis.segmentLength = length;
    }
    axis.hasLoop = false;
    axis.left = kWholeAxis;
    for (Progress &each : path.axes)
      each.tile = nullptr;

    const Key own{
        .entry = segment.entry, .axis = segment.axis, .loop = std::exchange(axis.replaced, {})};
    Keys keys = pointersTo(segment.body);
    if (spelling != Spelling::Primitives)
      keys.insert(keys.begin(), &own);
    keys.insert(keys.end(), shared.begin(), shared.end());
    return follow(keys, std::move(path));
  }

  Spelling spelling;
  const IterationSpace &space;
  std::optional<int> vectorAxis;
  int segmentCount = 0;
};

Status checkNames(const Entry &description, const std::vector<std::string> &names,
                  const IterationSpace &space) {
  if (names.size() > space.axes.size())
    return refuseAt(description, "has {} names for the {} axes of {}", names.size(),
                    space.axes.size(), space.kernel);
  for (const std::string &name : names)
    if (name.empty() || name.find_first_of("#[") != std::string::npos ||
        std::ranges::count(names, name) > 1)
      return refuseAt(description, "cannot name an axis '{}'", name)
          .note("each needs a name of its own, without '#' or '['");
  return {};
}

} // namespace

Result<Schedule> followDescription(const Entry &description, Spelling spelling,
                                   const std::vector<std::string> &names,
                                   const IterationSpace &space) {
  TW_CHECK(checkNames(description, names, space));
  TW_TRY(const std::vector<Key> keys, readKeys(description, spelling, names));
  TW_TRY(Schedule schedule, Follower(spelling, space).run(keys));
  for (int axis = 0; axis < std::ssize(names); ++axis)
    if (!mentions(keys, axis))
      return refuseAt(description, "has no loop over the axis '{}'", names[axis]);
  TW_CHECK(checkAt(description, schedule, space));
  return schedule;
}

} // namespace tw
