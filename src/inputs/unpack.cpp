#include "src/inputs/unpack.hpp"

#include <algorithm>
#include <numeric>

namespace ulpgate::inputs {
namespace {

/// A tile is read in runs of about this many numbers, and written in such runs, so it holds at most the square.
constexpr std::uint64_t kRun = 1500;

struct Step {
  std::uint64_t count;
  std::uint64_t stride;
};

/// Visits every place of a grid. The last step is the innermost loop.
template <class Visit>
void for_each_place(std::span<const Step> steps, std::uint64_t place, const Visit& visit) {
  if (steps.empty()) return visit(place);
  for (std::uint64_t k = 0; k < steps[0].count; ++k, place += steps[0].stride) {
    if (steps.size() == 1) {
      visit(place);
    } else {
      for_each_place(steps.subspan(1), place, visit);
    }
  }
}

/// One side of the copy.
class Side {
 public:
  explicit Side(Extents strides) : strides_(std::move(strides)), slowest_first_(strides_.size()) {
    std::iota(slowest_first_.begin(), slowest_first_.end(), 0);
    std::ranges::sort(slowest_first_, std::greater{}, [&](std::size_t axis) { return strides_[axis]; });
  }

  /// Widens a tile along this side's fastest axes.
  void widen(Extents& tile, const Extents& shape) const {
    std::uint64_t wanted = kRun;
    for (auto axis = slowest_first_.rbegin(); axis != slowest_first_.rend() && wanted > 1; wanted /= shape[*axis++])
      tile[*axis] = std::max(tile[*axis], std::min(wanted, shape[*axis]));
  }

  /// The strides of a box that is packed in this side's order.
  [[nodiscard]] Extents packed(const Extents& box) const {
    Extents strides(box.size());
    std::uint64_t stride = 1;
    for (auto axis = slowest_first_.rbegin(); axis != slowest_first_.rend(); stride *= box[*axis++])
      strides[*axis] = stride;
    return strides;
  }

  /// Gives `move` each unbroken run of a box: its offset in the file, and its part of the packed buffer.
  template <class Move>
  void for_each_run(const Extents& corner, const Extents& box, std::size_t item, char* buffer, const Move& move) const {
    std::vector<Step> steps(box.size());
    std::ranges::transform(slowest_first_, steps.begin(), [&](auto axis) { return Step{box[axis], strides_[axis]}; });
    std::uint64_t run = 1;
    for (; !steps.empty() && steps.back().stride == run; steps.pop_back()) run *= steps.back().count;
    const std::uint64_t first = std::inner_product(corner.begin(), corner.end(), strides_.begin(), std::uint64_t{0});
    for_each_place(steps, first, [&](std::uint64_t place) {
      move(place * item, std::span(buffer, run * item));
      buffer += run * item;
    });
  }

 private:
  Extents strides_;
  std::vector<std::size_t> slowest_first_;
};

/// Moves on to the next tile's corner. False after the last.
bool next_corner(Extents& corner, const Extents& tile, const Extents& shape) {
  for (std::size_t axis = shape.size(); axis-- > 0; corner[axis] = 0) {
    corner[axis] += tile[axis];
    if (corner[axis] < shape[axis]) return true;
  }
  return false;
}

}  // namespace

void inflate(Stored& stored) {
  if (!stored.bytes->sequential()) return;
  constexpr std::uint64_t kChunk = 1U << 20U;
  const std::uint64_t size = stored.size() * stored.type.bytes;
  const auto scratch = std::make_shared<ScratchFile>(size);
  for (std::uint64_t done = 0; done < size; done += kChunk)
    scratch->write(done, stored.bytes->text(stored.offset + done, std::min(kChunk, size - done)));
  stored.bytes = scratch;
  stored.offset = 0;
}

void make_row_major(Stored& stored) {
  Extents shape;
  Extents strides;
  for (std::size_t axis = 0; axis < stored.shape.size(); ++axis) {
    if (stored.shape[axis] == 1) continue;
    shape.push_back(stored.shape[axis]);
    strides.push_back(stored.strides[axis]);
  }
  if (strides == row_major_strides(shape)) return;

  const Side from(strides);
  const Side to(row_major_strides(shape));
  Extents tile(shape.size(), 1);
  from.widen(tile, shape);
  to.widen(tile, shape);
  const std::size_t item = stored.type.bytes;
  std::vector<char> in(std::accumulate(tile.begin(), tile.end(), item, std::multiplies{}));
  std::vector<char> out(in.size());
  const auto scratch = std::make_shared<ScratchFile>(stored.size() * item);
  Extents corner(shape.size());
  Extents box(shape.size());
  std::vector<Step> steps(shape.size());
  do {
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      box[axis] = std::min(tile[axis], shape[axis] - corner[axis]);
    from.for_each_run(corner, box, item, in.data(),
                      [&](std::uint64_t offset, auto run) { stored.bytes->read(stored.offset + offset, run); });
    std::ranges::transform(box, from.packed(box), steps.begin(), [](auto n, auto stride) { return Step{n, stride}; });
    char* next = out.data();
    for_each_place(steps, 0, [&](std::uint64_t place) { next = std::copy_n(&in[place * item], item, next); });
    to.for_each_run(corner, box, item, out.data(),
                    [&](std::uint64_t offset, auto run) { scratch->write(offset, run); });
  } while (next_corner(corner, tile, shape));
  stored.bytes = scratch;
  stored.offset = 0;
  stored.strides = row_major_strides(stored.shape);
}

}  // namespace ulpgate::inputs
