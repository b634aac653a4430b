#include "src/runner/protocol.hpp"

#include <nlohmann/json.hpp>

#include "ulpgate/error.hpp"

namespace ulpgate {

static void to_json(nlohmann::json& json, const Signature& signature) {
  json = {{"op", signature.op->name},
          {"dtype", signature.format->name},
          {"value_dtype", signature.output_format[kValue]->name},
          {"gradient_dtype", signature.has(kGradient) ? signature.output_format[kGradient]->name : ""},
          {"reduction", kReductionNames.at(static_cast<std::size_t>(signature.reduction))},
          {"stablemax", signature.stablemax},
          {"overwrites_inputs", signature.overwrites_inputs},
          {"compiles_each_shape", signature.compiles_each_shape}};
}

static void from_json(const nlohmann::json& json, Signature& signature) {
  const auto format = [&](const char* key) {
    const auto name = json.at(key).get<std::string>();
    return name.empty() ? nullptr : &format_named(name);
  };
  signature = {&op_named(json.at("op").get<std::string>()),
               format("dtype"),
               {format("value_dtype"), format("gradient_dtype")},
               enum_named<Reduction>("reduction", json.at("reduction").get<std::string>(), kReductionNames),
               json.at("stablemax"),
               json.at("overwrites_inputs"),
               json.at("compiles_each_shape")};
}

namespace runner {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Opening, target, ops, dtypes, framework, reduction, device, isa, listing, in_process)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Offer, error, unavailable, version, device, instruction_sets,
                                                replacements, signatures, remarks, most_rows, untried)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, signature, rows, classes, offsets, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reply, status, message, fatal)

namespace {

std::string line_of(const nlohmann::json& json) {
  return json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string encode(const Opening& opening) {
  nlohmann::json json = opening;
  for (const Op& op : kOps) {
    json["known_ops"].push_back(
        {{"name", op.name}, {"second", name_of(op.second)}, {"per_class", op.shape == Shape::per_class}});
  }
  return line_of(json);
}

std::string encode(const Trial& /*trial*/) { return line_of({{"trial", true}}); }
std::string encode(const Offer& offer) { return line_of(offer); }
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

template std::optional<Opening> decode(const std::string&);
template std::optional<Offer> decode(const std::string&);
template std::optional<Request> decode(const std::string&);
template std::optional<Reply> decode(const std::string&);

}  // namespace runner
}  // namespace ulpgate
