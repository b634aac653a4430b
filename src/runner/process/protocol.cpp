#include "src/runner/process/protocol.hpp"

#include <nlohmann/json.hpp>

#include "src/core/json/codec.hpp"

namespace ulpgate {

static void to_json(nlohmann::json& json, const Signature& signature) { json = signature_json(signature); }
static void from_json(const nlohmann::json& json, Signature& signature) { signature = read_signature(json); }

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Axes, before, after, order)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Extent, rows, classes)

namespace runner {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LoadRequest, target, ops, dtypes, framework, reduction, device, isa, emulation, axes,
                                   classes, likely_classes, limit, value_only, listing, in_process, teacher_dtype,
                                   parts, depth, equal_lengths, operands, learnt)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Declined, op, dtype, option, reason, excused)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Capabilities, error, unavailable, version, device, framework,
                                                instruction_sets, replacements, sources, signatures, declined,
                                                most_rows, untried, emulated, learnt)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Placement, name, offset, bytes, format, rank, shape, strides, class_axis, is_output)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Passed, name, number, text, tensor)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, op, tensors, options, backward_twice, interleaved, may_refuse, bytes,
                                   derivative, parts, rank)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Reply, status, message, fatal, cause, of_gradient, misuse,
                                                is_not_emulated)

namespace {

std::string line_of(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string encode(const LoadRequest& load_request) {
  nlohmann::json json = load_request;
  for (const Op* op : all_ops()) {
    std::vector<std::string_view> options;
    for (const Option option : op->options.members()) options.push_back(info(option).name);
    std::vector<std::string_view> inputs{kLogitsInput.name};
    if (op->is_on_matrices()) inputs = {name_of(*op, kLeft), name_of(*op, kRight), name_of(*op, kValues)};
    inputs.push_back(op->second.name);
    std::erase(inputs, "");
    json["known_ops"].push_back({{"name", op->name},
                                 {"inputs", inputs},
                                 {"on_matrices", op->is_on_matrices()},
                                 {"second", op->second.name},
                                 {"per_class", op->shape == Shape::per_class},
                                 {"options", options},
                                 {"drop_in", op->drop_in}});
  }
  for (const OptionInfo& option : kOptions) {
    if (option.is_convention) continue;
    json["known_options"].push_back({{"name", option.name},
                                     {"type", kOptionTypeNames.at(static_cast<std::size_t>(option.type))},
                                     {"neutral", option.neutral},
                                     {"lowest", option.lowest},
                                     {"highest", option.highest},
                                     {"choices", option.choices},
                                     {"off", option.off ? nlohmann::json(*option.off) : nlohmann::json()},
                                     {"none_is_off", option.none_is_off},
                                     {"mild", option.mild}});
  }
  return line_of(json);
}

std::string encode(const ProbeRequest& /*probe*/) { return line_of({{"trial", true}}); }
std::string encode(const Capabilities& capabilities) { return line_of(capabilities); }
std::string encode(const Request& request) { return line_of(request); }
std::string encode(const Reply& reply) { return line_of(reply); }

template <class Message>
std::optional<Message> decode(const std::string& line) {
  try {
    return nlohmann::json::parse(line).get<Message>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

template std::optional<LoadRequest> decode(const std::string&);
template std::optional<Capabilities> decode(const std::string&);
template std::optional<Request> decode(const std::string&);
template std::optional<Reply> decode(const std::string&);

}  // namespace runner
}  // namespace ulpgate
