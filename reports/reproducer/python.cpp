#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "reports/reproducer/languages.hpp"
#include "reports/reproducer/preface.hpp"
#include "reports/reproducer/python_vendors.hpp"
#include "src/core/call/operands.hpp"

namespace ulpgate::reports::reproducer {
namespace {

#include "reports/reproducer/python_program.inl"

std::string joined(const std::vector<std::string>& items, std::string_view between = ", ") {
  return fmt::format("{}", fmt::join(items, between));
}

class PythonWriter {
 public:
  explicit PythonWriter(const Case& found)
      : found_(found), witness_(found.witness), torch_(found.result.framework == "torch"), fields_(found.fields()) {}

  std::string program() {
    const Result& result = found_.result;
    const auto* vendor = std::ranges::find(kPythonVendors, result.implementation, &PythonVendor::name);
    const bool users = result.in_process || result.implementation.find(':') != std::string::npos;
    if (!users && vendor == kPythonVendors.end()) return "";
    // Arrays that a framework allocates have no guards around them.
    if (found_.finding.mishap.misuse == Misuse::overrun) return "";

    // On rows the earlier call is a plain one, and is written with the same arguments.
    const bool on_matrices = witness_.op->is_on_matrices();
    if (witness_.earlier && !on_matrices &&
        (witness_.options != found_.signature.options || witness_.layout != Layout() ||
         found_.passed.has(Option::weight)))
      return "";

    const bool has_other_lse = found_.finding.tensor == "lse" && witness_.layout.axes != Axes();
    if (on_matrices && (witness_.layout.interleaved || has_other_lse || result.framework == "tensorflow" ||
                        found_.finding.kind == Kind::memory))
      return "";

    describe_call(users);
    make_inputs();
    if (users) {
      call_users_function();
    } else {
      call_vendor(*vendor);
    }
    if (found_.finding.element) test_element();
    fields_["sets_environment"] = fields_["settings"] + fields_["interpreter"];
    if (on_matrices) call_on_matrices();
    fields_["attempt"] = fill(on_matrices ? kPythonAttemptOnMatrices : kPythonAttempt, fields_);
    fields_["preface"] =
        preface(found_, "#", result.in_process ? "python reproducer.py MODULE:FUNCTION" : "python reproducer.py");
    fields_["uses_os"] = flag(decodes_ || !found_.finding.element || !fields_["sets_environment"].empty());
    fields_["math"] = joined(math_);
    return fill(kPythonProgram, fields_) + '\n';
  }

 private:
  void need(const std::string& of_math) {
    const auto place = std::ranges::lower_bound(math_, of_math);
    if (place == math_.end() || *place != of_math) math_.insert(place, of_math);
  }

  std::string number(double x, const Format* format) {
    if (!std::isfinite(x)) need(std::isnan(x) ? "nan" : "inf");
    return format != nullptr ? decimal(x, *format) : fmt::format("{:.0f}", x);
  }

  std::string text(std::string_view bytes) {
    if (std::ranges::all_of(bytes, [](char byte) { return static_cast<unsigned char>(byte) < 0x80; }))
      return string_literal(bytes);
    decodes_ = true;
    return fmt::format("os.fsdecode(b{})", string_literal(bytes));
  }

  std::string type_of(const Format* format) {
    if (format == &kBf16 && !torch_) fields_["ml_dtypes"] = flag(true);
    if (format == nullptr && witness_.op->is_attention()) return torch_ ? "torch.bool" : "bool";
    const std::string_view home = format == &kBf16 ? "ml_dtypes" : "np";
    return fmt::format("{}.{}", torch_ ? "torch" : home,
                       format != nullptr ? format->aliases[0]
                                         : kTargetTypeNames.at(static_cast<std::size_t>(witness_.layout.target_type)));
  }

  void describe_call(bool users) {
    const Result& result = found_.result;
    const std::string device = result.device.substr(0, result.device.find(' '));
    const std::size_t colon = std::min(device.find(':'), device.size());
    backward_ = found_.signature.has(kGradient) &&
                (found_.finding.output == kGradient || !found_.finding.element || result.framework == "jax");
    fields_.merge(Fields{{"framework", result.framework},
                         {"users", flag(users)},
                         {"axes", flag(witness_.layout.axes != Axes())},
                         {"device", text(device)},
                         {"platform", text(device.substr(0, colon))},
                         {"device_number", std::to_string(std::strtoul(&(device + ":")[colon + 1], nullptr, 10))},
                         {"interpreter", flag(result.device.find("Triton's interpreter") != std::string::npos)},
                         {"backward", flag(backward_)},
                         {"no_gradient", flag(!found_.signature.has(kGradient))},
                         {"interleaved", flag(witness_.layout.interleaved)},
                         {"twice", flag(witness_.layout.backward_twice)},
                         {"unused", users ? ", materialize_grads=True" : ""},
                         {"arguments", joined(arguments())},
                         {"settings", ""},
                         {"imports", ""}});
    if (witness_.op->is_on_matrices()) return name_leaves();
    if (!torch_ || !found_.signature.has(kGradient)) return;
    const bool may_overwrite = users || found_.signature.overwrites_inputs || !found_.finding.element;
    const bool packed = witness_.layout.views[0] == View::packed;
    fields_["leaf"] = !may_overwrite ? "plain" : packed ? "cloned" : "aliased";
    fields_["leaf_name"] = may_overwrite ? "leaf" : "logits";
  }

  /// The inputs that get a gradient.
  void name_leaves() {
    std::vector<std::string> leaves;
    std::vector<std::string> gradients;
    for (const Array& array : found_.arrays) {
      if (!array.name.ends_with("_gradient")) continue;
      gradients.push_back(array.name);
      leaves.push_back(array.name.substr(0, array.name.rfind('_')));
    }
    fields_.merge(Fields{{"leaves", joined(leaves)},
                         {"gradients", joined(gradients)},
                         {"overwrites", flag(found_.signature.overwrites_inputs)}});
    fields_["backward"] = flag(backward_ = !leaves.empty());
  }

  [[nodiscard]] std::vector<std::string> arguments() const {
    if (witness_.op->is_attention()) return {"query", "key", "value"};
    if (witness_.op->is_on_matrices()) return {"hidden", "weight", "target"};
    if (witness_.op->takes(Role::none)) return {"logits"};
    return {"logits", std::string(witness_.op->second.name)};
  }

  /// The numbers in the shape of a packed array. A short matrix is written row by row.
  std::string packed(const Array& array) {
    std::vector<std::string> items;
    for (const auto& [x, count] : array.stretches) {
      const std::string item = number(x, array.format);
      items.push_back(count > 1 ? fmt::format("*[{}] * {}", item, count) : item);
    }
    const bool whole = array.period == array.size();
    const bool nested = whole && array.geometry.shape().size() == 2 && array.geometry.class_axis() == 1 &&
                        (array.rows == 1 || (items.size() == array.size() && array.width <= 4));
    if (nested) {
      std::vector<std::string> rows;
      for (std::size_t r = 0; r < array.rows; ++r) {
        const auto row = row_of(items, array.rows, r);
        rows.push_back(fmt::format("[{}]", item_list({row.begin(), row.end()}, "    ")));
      }
      items = rows;
    }
    const std::string list = array.geometry.shape().empty()
                                 ? items[0]
                                 : fmt::format("[{}]", items.size() == 1 ? items[0] : item_list(items, "    "));
    std::string code =
        fmt::format("{}({}, dtype={}{})", torch_ ? "torch.tensor" : "np.array", list, type_of(array.format),
                    torch_ && !fields_["gpu"].empty() ? ", device=" + fields_["device"] : "");
    const std::string_view module = torch_ ? "torch" : "np";
    if (array.is_irregular) code += fmt::format(".reshape({}, -1)[source].reshape(-1)", witness_.rows);
    if (!whole && !array.is_irregular)
      code = fmt::format("{}.tile({}, [{}])", module, code, array.size() / array.period);
    if (nested || array.geometry.shape().size() < 2) return code;
    if (!array.has_inner_rows()) return fmt::format("{}.reshape({})", code, fmt::join(array.geometry.shape(), ", "));
    std::vector<std::size_t> by_rows(array.geometry.shape().begin(), array.geometry.shape().end());
    const auto classes = by_rows.begin() + static_cast<std::ptrdiff_t>(array.geometry.class_axis());
    std::rotate(classes, classes + 1, by_rows.end());
    return fmt::format("{}.moveaxis({}.reshape({}), -1, {}).{}", module, code, fmt::join(by_rows, ", "),
                       array.geometry.class_axis(), torch_ ? "clone(memory_format=torch.contiguous_format)" : "copy()");
  }

  void make_inputs() {
    std::vector<std::string> lines;
    std::vector<std::string> views;
    std::vector<std::string> names;
    std::vector<std::string> kept;
    for (const Array& array : found_.arrays) {
      if (!array.is_input() || (array.name == "upstream" && !backward_)) continue;
      names.push_back(array.name);
      kept.push_back(fmt::format("{0}={0}", array.name));
      lines.push_back(fmt::format("{} = {}", array.name, packed(array)));
      std::vector<std::size_t> strides(array.geometry.strides().begin(), array.geometry.strides().end());
      if (!std::ranges::is_sorted(array.order)) {
        lines.push_back(fmt::format("{0} = {0}.{1}({2}).{3}()", array.name, torch_ ? "permute" : "transpose",
                                    fmt::join(array.order, ", "), torch_ ? "contiguous" : "copy"));
        std::ranges::transform(array.order, strides.begin(),
                               [&](std::size_t axis) { return array.geometry.strides()[axis]; });
      }
      if (array.view == View::packed) continue;
      fields_["strided"] = flag(true);
      views.push_back(fmt::format("{0} = strided({0}, [{1}]{2})  # {3}", array.name, fmt::join(strides, ", "),
                                  array.view == View::offset ? ", offset=1" : "",
                                  kViewNames.at(static_cast<std::size_t>(array.view))));
    }
    fields_["packed_arrays"] = joined(lines, "\n");
    lines.insert(lines.end(), views.begin(), views.end());
    fields_["arrays"] = joined(lines, "\n");
    if (const auto& earlier = witness_.earlier; earlier && !witness_.op->is_on_matrices())
      fields_["earlier"] = blank_inputs(std::to_string(earlier->rows), std::to_string(earlier->classes));
    fields_["inputs"] = joined(names);
    if (found_.finding.element || witness_.op->is_on_matrices()) return;
    const Array& value = *std::ranges::find(found_.arrays, "value", &Array::name);
    fields_["value_type"] = type_of(value.format);
    fields_["value_size"] = std::to_string(value.size());
    if (found_.finding.mishap.misuse == Misuse::changed_input) fields_["kept"] = joined(kept);
  }

  void call_on_matrices() {
    fields_["call_on_matrices"] = fill(kPythonCallOnMatrices, fields_);
    if (!witness_.earlier) return;
    Fields plain = fields_;
    plain["arrays"] = plain["packed_arrays"];
    plain.erase("twice");
    fields_["earlier"] = fill(kPythonCallOnMatrices, plain);
  }

  std::string blank_inputs(const std::string& rows, const std::string& classes) {
    std::vector<std::string> lines;
    for (const Array& array : std::span(found_.arrays).first(arguments().size())) {
      lines.push_back(fmt::format("{} = {}.zeros([{}{}], dtype={}{})", array.name, torch_ ? "torch" : "np", rows,
                                  array.format != nullptr ? ", " + classes : "", type_of(array.format),
                                  torch_ && !fields_["gpu"].empty() ? ", device=" + fields_["device"] : ""));
    }
    if (torch_ && found_.signature.has(kGradient)) lines.emplace_back("logits = logits.requires_grad_().clone()");
    return joined(lines, "\n");
  }

  [[nodiscard]] std::string option_value(Option option) const {
    const OptionInfo& about = info(option);
    const bool passed = found_.passed.has(option);
    if (!passed && !about.off) return "None";
    const double number = passed ? witness_.options[option] : *about.off;
    switch (about.type) {
      case OptionType::tensor:
      case OptionType::operand:
        return tensor_name(*witness_.op, option);
      case OptionType::word:
        return string_literal(witness_.options.text(option));
      case OptionType::flag:
        return number != 0 ? "True" : "False";
      case OptionType::integer:
        return fmt::format("{:.0f}", number);
      default:
        return decimal(number, kFp64);
    }
  }

  void call_vendor(const PythonVendor& vendor) {
    std::string options;
    for (const Option option : (found_.passed | (found_.signature.accepted & OptionSet{Option::reduction})).members()) {
      const auto* own = std::ranges::find(vendor.keywords, info(option).name, &Keyword::first);
      const std::string_view keyword = own != vendor.keywords.end() ? own->second : info(option).name;
      options += fmt::format(", {}={}", keyword, option_value(option));
    }
    fields_["options"] = options;

    fields_["settings"] = fill(vendor.settings, fields_);
    fields_["imports"] = fill(vendor.imports, fields_);
    std::erase(fields_["call"] = fill(vendor.call, fields_), '\n');
    if (vendor.is_compiled && try_after_other_shapes()) {
      fields_["to_compile"] = std::exchange(fields_["call"], fill("compiled($arguments)", fields_));
      return;
    }
    fields_["call"] = fill(vendor.around, fields_);
  }

  /// For code under torch.compile. Returns false if the witness does not allow it.
  bool try_after_other_shapes() {
    if (witness_.op->is_on_matrices() || witness_.layout.axes != Axes() || !fields_["attempts"].empty() ||
        !found_.finding.element)
      return false;
    const auto [first, second] = found_.signature.other_shapes(witness_);
    fields_["other_shapes"] = fmt::format("({}, {}), ({}, {})", first.rows, first.classes, second.rows, second.classes);
    fields_["other_inputs"] = blank_inputs("rows", "classes");
    return true;
  }

  /// An option that the witness lacks must be switched off if the function has it on by default. For these four a
  /// default of 0 or None says that it is off, and the function may not expect any other way to say so.
  void call_users_function() {
    const OptionSet off_by_default{Option::label_smoothing, Option::temperature, Option::softcap, Option::z_loss};
    const OptionSet left_off = (found_.signature.accepted - found_.passed) & off_by_default;
    std::vector<std::string> words = arguments();
    for (const Option option : (found_.signature.accepted - left_off).members())
      words.push_back(fmt::format("{}={}", info(option).name, option_value(option)));
    std::vector<std::string> entries;
    for (const Option option : left_off.members())
      entries.push_back(fmt::format("\"{}\": {}", info(option).name, option_value(option)));
    if (!entries.empty()) words.emplace_back("**off");
    fields_["by_default"] = joined(entries);
    fields_["call"] = fmt::format("function({})", joined(words));
    if (found_.signature.compiles_each_variant) try_after_other_shapes();
    load_users_function();
  }

  void load_users_function() {
    const std::string& target = found_.result.implementation;
    const std::size_t colon = target.rfind(':');
    const std::string place = target.substr(0, colon);
    if (found_.result.in_process || (!place.ends_with(".py") && place.find('/') == std::string::npos)) {
      fields_["module"] = found_.result.in_process ? "sys.argv[1]" : text(target);
      return;
    }
    std::vector<std::string> further;
    fields_["file"] = text(place);
    for (std::size_t start = colon + 1, end = 0; end != std::string::npos; start = end + 1) {
      end = target.find('.', start);
      const std::string part = text(target.substr(start, end - start));
      if (!fields_.emplace("attribute", part).second) further.push_back("function = getattr(function, " + part + ")");
    }
    fields_["further_attributes"] = joined(further, "\n");
  }

  void test_element() {
    const Array& output = found_.output();
    std::string matrix = output.name;
    if (output.has_inner_rows()) {
      matrix = fmt::format("{}.moveaxis({}.reshape({}), {}, -1)", torch_ ? "torch" : "np", matrix,
                           fmt::join(output.geometry.shape(), ", "), output.geometry.class_axis());
    }
    if (found_.finding.output == kValue || witness_.layout.axes != Axes())
      matrix += fmt::format(".reshape(-1, {})", output.width);
    const std::size_t row = output.rows > 1 ? found_.finding.row : 0;
    if (witness_.op->is_on_matrices()) {
      const auto [shape, at] = found_.finding.place_in_tensor();
      const bool is_permuted = !std::ranges::is_sorted(output.order);
      const Lengths index = index_in(shape, at);
      Lengths as_met(index.size());
      for (std::size_t axis = 0; is_permuted && axis < index.size(); ++axis) as_met[axis] = index[output.order[axis]];
      fields_["element"] = is_permuted ? fmt::format("{}[{}]", output.name, fmt::join(as_met, ", "))
                                       : fmt::format("{}.reshape(-1)[{}]", output.name, at);
    }
    fields_.merge(Fields{{"matrix", matrix},
                         {"row", std::to_string(row)},
                         {"column", std::to_string(found_.finding.column)},
                         {"detached", torch_ && found_.finding.output == kValue ? ".detach()" : ""}});
    const auto& [demand, lowest, highest] = found_.bounds;
    if (demand != Bounds::Demand::between) need(demand == Bounds::Demand::not_nan ? "isnan" : "isfinite");
    const std::array<std::string, 5> tests{
        fmt::format("{} <= got <= {}", number(lowest, &kFp64), number(highest, &kFp64)), "isfinite(got)",
        "not isnan(got)", fmt::format("not all(map(isfinite, {}[{}].tolist()))", matrix, row), "not isfinite(got)"};
    fields_["test"] = tests.at(static_cast<std::size_t>(demand));
  }

  const Case& found_;
  const Batch& witness_;
  bool torch_;
  bool backward_ = false;
  bool decodes_ = false;
  Fields fields_;
  std::vector<std::string> math_;  ///< the names that it imports from there, sorted
};

}  // namespace

std::string python_program(const Case& found) { return PythonWriter(found).program(); }

}  // namespace ulpgate::reports::reproducer
