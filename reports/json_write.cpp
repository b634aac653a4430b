#include <bit>
#include <nlohmann/json.hpp>

#include "reports/json.hpp"
#include "reports/json_keys.hpp"
#include "reports/listing.hpp"

namespace ulpgate::reports {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kShortestRun = 5;

Json number(double x) { return std::isfinite(x) ? Json(x) : Json(kFp64.shortest(x)); }

/// A double prints as a decimal that reads back to the same bits, so this is exact.
template <class T>
Json run_length_coded(const std::vector<T>& values) {
  const auto item = [](T x) { return std::is_integral_v<T> ? Json(x) : number(static_cast<double>(x)); };
  Json items = Json::array();
  for (std::size_t first = 0, end = 0; first < values.size(); first = end) {
    const auto bits = std::bit_cast<std::uint64_t>(values[first]);
    while (end < values.size() && std::bit_cast<std::uint64_t>(values[end]) == bits) ++end;
    if (end - first >= kShortestRun) {
      items.push_back({{"repeat", end - first}, {"value", item(values[first])}});
    } else {
      for (std::size_t k = first; k < end; ++k) items.push_back(item(values[first]));
    }
  }
  return items;
}

Json batch_json(const Batch& batch) {
  Json json{{"op", batch.op->name},
            {"dtype", batch.format->name},
            {"rows", batch.rows},
            {"classes", batch.classes},
            {"logits", run_length_coded(batch.logits)}};
  if (batch.op->second != Second::none) {
    json[std::string(name_of(batch.op->second))] =
        batch.targets.empty() ? run_length_coded(batch.second) : run_length_coded(batch.targets);
  }
  json["upstream"] = run_length_coded(batch.upstream);
  return json;
}

Json finding_json(const Finding& finding) {
  Json json{{"kind", info(finding.kind).name},
            {"level", kLevelNames.at(static_cast<std::size_t>(info(finding.kind).level))},
            {"output", kOutputNames[finding.output]}};
  if (const auto& element = finding.element) {
    json.update({{"row", finding.row},
                 {"column", finding.column},
                 {"got", number(element->got)},
                 {"exact", element->exact},
                 {"ulp", number(element->ulps)},
                 {"over_textbook", number(element->over_textbook)},
                 {"over_strict", number(element->over_strict)}});
  }
  json.update({{"detail", finding.detail},
               {"origin", finding.origin},
               {"rank", {finding.rank.doubt, finding.rank.batch}},
               {"witness", batch_json(finding.witness)}});
  return json;
}

Json statistics_json(const Statistics& statistics) {
  Json json;
  for (const Gauge gauge : kGauges) {
    json[kMaximumKeys[gauge]] = number(statistics.maximum[gauge].value);
    json["first_reached_in_batch"].push_back(statistics.maximum[gauge].batch);
  }
  for (const auto& [key, share] : {std::pair("50", 0.5), {"90", 0.9}, {"99", 0.99}, {"99.9", 0.999}}) {
    json["ulp_percentiles"][key] = number(statistics.histogram.percentile(share));
  }
  std::vector counts(statistics.histogram.counts.begin(), statistics.histogram.counts.end());
  while (!counts.empty() && counts.back() == 0) counts.pop_back();
  json["ulp_histogram"] = counts;
  if (statistics.worst_row) json["max_ulp_at"] = batch_json(*statistics.worst_row);
  return json;
}

Json curve_json(const std::vector<Sample>& curve) {
  Json json;
  for (const auto& [key, field] : kSampleKeys) {
    for (const Sample& sample : curve) json[key].push_back(number(sample.*field));
  }
  return json;
}

void add_probes(const Probes& probes, Json& json) {
  const auto margin = [](const Cliff& cliff) { return cliff.margin ? Json(*cliff.margin) : Json(); };
  if (!probes.cliffs.empty()) json["collapse_margin"] = margin(probes.cliffs.front());
  for (const Cliff& cliff : probes.cliffs) {
    json["cliffs"].push_back({{"classes", cliff.classes}, {"target", cliff.target}, {"margin", margin(cliff)}});
  }
  if (probes.noise_floor) json["noise_floor"] = number(*probes.noise_floor);
  if (!probes.policies.empty()) json["policies"] = probes.policies;
  if (!probes.margin_curve.empty()) json["margin_curve"] = curve_json(probes.margin_curve);
  if (!probes.gap_curve.empty()) json["gap_curve"] = curve_json(probes.gap_curve);
}

Json plan_json(const Plan& plan) {
  Json allowed = Json::array();
  plan.criteria.allowed.each([&](Kind kind) { allowed.push_back(info(kind).name); });
  return {{"command", plan.command},
          {"effort", plan.effort},
          {"file", plan.file},
          {"seed", plan.seed},
          {"level", kLevelNames.at(static_cast<std::size_t>(plan.criteria.level))},
          {"allow", allowed},
          {"max_ulp", number(plan.criteria.max_ulp)}};
}

Json result_json(const Result& result) {
  Json json{{"implementation", result.implementation}, {"op", nullptr}, {"dtype", nullptr}};
  if (const auto& signature = result.signature) {
    json.update(
        {{"op", signature->op->name},
         {"dtype", signature->format->name},
         {"value_dtype", signature->output_format[kValue]->name},
         {"gradient_dtype", signature->has(kGradient) ? Json(signature->output_format[kGradient]->name) : Json()},
         {"reduction", kReductionNames.at(static_cast<std::size_t>(signature->reduction))},
         {"definition", signature->stablemax ? "stablemax" : "softmax"},
         {"overwrites_inputs", signature->overwrites_inputs},
         {"compiles_each_shape", signature->compiles_each_shape}});
  }
  json.update({{"device", result.device},
               {"flags", result.flags},
               {"in_process", result.in_process},
               {"status", kStatusNames.at(static_cast<std::size_t>(result.status()))}});
  if (result.status() == Status::unavailable) json["reason"] = result.unchecked();
  for (const auto& [key, field] : kTextKeys) {
    if (!(result.*field).empty()) json[key] = result.*field;
  }
  json.update({{"logits_checked", result.logits_checked},
               {"logits_unsupported", result.logits_unsupported},
               {"logits_outside_rule", result.logits_outside_rule},
               {"max_ulp", number(result.max_ulp())},
               {"repeatable", result.repeatable},
               {"findings", Json::array()},
               {"allowed", Json::array()}});
  for (const Finding& finding : result.findings) {
    json[result.gates(finding) ? "findings" : "allowed"].push_back(finding_json(finding));
  }
  for (const Output output : kOutputs) {
    if (result.statistics[output].histogram.total() == 0) continue;
    json["statistics"][std::string(kOutputNames[output])] = statistics_json(result.statistics[output]);
  }
  add_probes(result.probes, json);
  json["plan"] = plan_json(result.plan);
  if (result.shard.count > 1) json["shard"] = {{"index", result.shard.index}, {"count", result.shard.count}};
  if (result.resume_at) json["resume_at"] = *result.resume_at;
  if (const auto& search = result.search) {
    json["search"] = {{"calls", search->calls},
                      {"seconds", search->seconds},
                      {"corpus", search->corpus},
                      {"entries_loaded", search->entries_loaded},
                      {"entries_kept", search->entries_kept}};
  }
  json["timings"] = {{"seconds", result.timings.seconds}, {"mpfr_logits", result.timings.mpfr_logits}};
  return json;
}

std::string document(const Json& content) {
  Json json{{"schema", kSchema}};
  json.update(content);
  return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string results_json(const std::vector<Result>& results) {
  Json items = Json::array();
  for (const Result& result : results) items.push_back(result_json(result));
  return document({{"results", items}});
}

std::string listings_json(const std::vector<Listing>& listings) {
  Json items = Json::array();
  for (const Listing& listing : listings) {
    Json ops = Json::object();
    for (const Signature& signature : listing.signatures)
      ops[std::string(signature.op->name)].push_back(signature.format->name);
    items.push_back({{"name", listing.name},
                     {"summary", listing.summary},
                     {"version", listing.version},
                     {"status", listing.unavailable.empty() ? "available" : "unavailable"},
                     {"reason", listing.unavailable},
                     {"ops", ops},
                     {"instruction_sets", listing.instruction_sets}});
  }
  return document({{"implementations", items}});
}

std::string witness_json(const Result& result, const Finding& finding) {
  Json json{{"implementation", result.implementation}};
  json.update(finding_json(finding));
  return document(json);
}

std::string explanation_json(const Explanation& explanation) {
  Json json = result_json(explanation.result);
  json["input"] = batch_json(explanation.batch);
  for (const Output output : kOutputs) {
    Json columns;
    for (const char* key : {"got", "exact", "ulp", "over_textbook", "over_strict"}) columns[key] = Json::array();
    for (const Element& element : explanation.elements[output]) {
      columns["got"].push_back(number(element.got));
      columns["exact"].push_back(element.exact);
      columns["ulp"].push_back(number(element.ulps));
      columns["over_textbook"].push_back(number(element.over_textbook));
      columns["over_strict"].push_back(number(element.over_strict));
    }
    json[std::string(kOutputNames[output])] = columns;
  }
  return document(json);
}

}  // namespace ulpgate::reports
