#include "src/core/call/batch.hpp"

#include <fmt/format.h>
#include <numeric>
#include <tuple>

#include "src/core/call/operands.hpp"
#include "src/support/error.hpp"

namespace ulpgate {

namespace {

/// A call like `batch` in all but its shape, its arrays and the calls around it.
Batch batch_like(const Batch& batch, std::size_t rows, std::size_t classes) {
  return {.op = batch.op,
          .format = batch.format,
          .rows = rows,
          .classes = classes,
          .options = batch.options,
          .layout = batch.layout,
          .second_format = batch.second_format,
          .derivative = batch.derivative};
}

}  // namespace

void Batch::resize(std::size_t new_rows, std::size_t new_classes) {
  rows = new_rows;
  classes = new_classes;
  if (!op->has_second_row()) second.clear();
  if (!op->takes(Role::target)) targets.clear();
  if (derivative < Derivative::forward) direction.clear();
  each_input([&](const Input& input, auto array) { (this->*array).resize(rows * width_of(input)); });
}

void Batch::round() {
  for (std::vector<double>& numbers : matrices.numbers) format->round(numbers);
  each_input([&]<class T>(const Input& input, std::vector<T> Batch::* array) {
    if constexpr (std::is_floating_point_v<T>) format_of(input).round(this->*array);
  });
}

void Batch::mend_for_options() {
  for (std::int64_t& target : targets) {
    if ((target < 0 || static_cast<std::size_t>(target) >= classes) && !options.ignores(target)) target = 0;
  }
  if (op->is_on_matrices()) return size_operands(*this);
  if (options.reduces()) std::ranges::fill(upstream, double{upstream[0]});
}

Batch Batch::slice(std::size_t first_row, std::size_t count) const {
  std::vector<std::size_t> kept(count);
  std::iota(kept.begin(), kept.end(), first_row);
  return with_rows(kept);
}

Batch Batch::with_rows(std::span<const std::size_t> kept) const {
  Batch result = batch_like(*this, kept.size(), classes);
  each_input([&](const Input& input, auto array) {
    const std::size_t width = width_of(input);
    (result.*array).resize(kept.size() * width);
    for (std::size_t r = 0; r < kept.size(); ++r)
      std::copy_n(&(this->*array)[kept[r] * width], width, &(result.*array)[r * width]);
  });
  return result;
}

Batch Batch::with_classes(std::span<const std::size_t> kept) const {
  const auto gathered = [&]<class T>(const std::vector<T>& all) {
    std::vector<T> some;
    some.reserve(all.size() / classes * kept.size());
    for (std::size_t start = 0; start < all.size(); start += classes) {
      for (const std::size_t k : kept) some.push_back(all[start + k]);
    }
    return some;
  };
  Batch result = batch_like(*this, rows, kept.size());
  std::tie(result.tiled_rows, result.row_axes, result.earlier) = std::tie(tiled_rows, row_axes, earlier);
  result.options.weight = gathered(options.weight);
  each_input([&](const Input& input, auto array) {
    result.*array = input.shape == Shape::per_class ? gathered(this->*array) : this->*array;
  });
  for (std::int64_t& target : result.targets) {
    const auto found = std::ranges::find(kept, static_cast<std::size_t>(target));
    if (!options.ignores(target)) target = found == kept.end() ? 0 : found - kept.begin();
  }
  return result;
}

void Batch::append(const Batch& more) {
  each_input([&](const Input& /*input*/, auto array) {
    (this->*array).insert((this->*array).end(), (more.*array).begin(), (more.*array).end());
  });
  rows += more.rows;
}

bool Batch::is_all_ignored() const {
  return !targets.empty() && std::ranges::all_of(targets, [&](std::int64_t target) { return options.ignores(target); });
}

double Batch::copies_of(std::size_t row) const {
  if (!is_tiled()) return 1;
  const std::size_t whole_tiles = call_rows() / rows;
  const std::size_t place_in_last = (row + rows - source_of(whole_tiles * rows)) % rows;
  return static_cast<double>(whole_tiles + (place_in_last < call_rows() % rows ? 1 : 0));
}

void Batch::validate() const {
  const auto require = [](std::string_view what, std::size_t size, std::size_t expected) {
    if (size != expected) throw InputError(fmt::format("{} has length {}, and needs {}", what, size, expected));
  };
  if (rows == 0 || classes == 0) throw InputError("there are no logits");
  if (op->is_on_matrices()) {
    for (const Operand& x : operands_of(*this)) require(x.name, matrices.numbers.at(x.slot).size(), size_of(x.shape));
    require("target", targets.size(), op->takes(Role::target) ? rows : 0);
    if (matrices.group > 1 && !options.has(Option::enable_gqa))
      throw InputError("the key has fewer heads than the query, which needs enable_gqa=true");
    if (is_tiled() || oddity != Oddity::none || derivative != Derivative::none || layout.in_place)
      throw InputError(fmt::format("{} has no such call", op->name));
  } else {
    each_input(
        [&](const Input& input, auto array) { require(input.name, (this->*array).size(), rows * width_of(input)); });
  }
  for (const std::int64_t target : targets) {
    if ((target < 0 || static_cast<std::size_t>(target) >= classes) && !options.ignores(target)) {
      throw InputError(fmt::format("target {} is out of range: {} classes are 0 to {}", target, classes, classes - 1));
    }
    if (!holds(layout.target_type, target)) throw InputError(fmt::format("target {} does not fit its type", target));
  }
  if (oddity > Oddity::no_rows && (targets.size() < 2 || is_tiled()))
    throw InputError("a call with an odd row needs two rows with targets");
  if (op->takes(Role::labels)) {
    for (const double label : second) {
      const bool probability = label >= 0 && label <= 1;
      if (!probability) throw InputError(fmt::format("label {} is not a probability from 0 to 1", label));
    }
  }
  for (const double x : op->is_on_matrices() ? matrices.numbers[kUpstream] : upstream) {
    if (!std::isfinite(x)) throw InputError(fmt::format("the upstream gradient must be finite in {}", format->name));
  }
  for (const double x : direction) {
    if (!std::isfinite(x)) throw InputError(fmt::format("the direction must be finite in {}", format->name));
  }
  if ((second_format != nullptr || derivative == Derivative::teacher) && !op->has_second_row())
    throw InputError(fmt::format("{} has no labels or teacher", op->name));
  options.validate();
  for (const Option option : (options.present() - op->options).members())
    throw InputError(fmt::format("{} has no {}", op->name, info(option).name));
  if (options.has(Option::weight)) require("weight", options.weight.size(), classes);
}

}  // namespace ulpgate
