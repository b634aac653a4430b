#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "reports/json.hpp"
#include "reports/json_keys.hpp"
#include "ulpgate/error.hpp"

namespace ulpgate::reports {
namespace {

using Json = nlohmann::json;

std::string text(const Json& json, const char* key) { return json.at(key).get<std::string>(); }

double number(const Json& json) {
  if (!json.is_string()) return json.get<double>();
  constexpr std::array kValues{kNan, kInfinity, -kInfinity};
  return kValues.at(find_name("number", json.get<std::string>(), {"nan", "inf", "-inf"}));
}

std::uint64_t count(const Json& json, const char* key) {
  if (!json.at(key).is_number_unsigned()) throw InputError(fmt::format("'{}' must be a whole number from 0 up", key));
  return json.at(key).get<std::uint64_t>();
}

const Json& list(const Json& json, const char* key) {
  if (!json.at(key).is_array()) throw InputError(fmt::format("'{}' must be a list", key));
  return json.at(key);
}

std::vector<double> run_length_decoded(const Json& json, const char* key) {
  std::vector<double> values;
  for (const Json& item : list(json, key)) {
    const std::uint64_t repeat = item.is_object() ? count(item, "repeat") : 1;
    if (repeat > kMaxBatchLogits - values.size()) {
      throw InputError(fmt::format("'{}' is too long: the limit is {} numbers", key, kMaxBatchLogits));
    }
    values.insert(values.end(), repeat, number(item.is_object() ? item.at("value") : item));
  }
  return values;
}

Batch read_batch(const Json& json) {
  Batch batch{&op_named(text(json, "op")), &format_named(text(json, "dtype")), count(json, "rows"),
              count(json, "classes")};
  if (batch.classes > kMaxClasses || batch.rows > kMaxBatchLogits || batch.rows * batch.classes > kMaxBatchLogits) {
    throw InputError(
        fmt::format("a witness of {} rows and {} classes is too large: the limits are {} classes and {} logits",
                    batch.rows, batch.classes, kMaxClasses, kMaxBatchLogits));
  }
  batch.logits = run_length_decoded(json, "logits");
  batch.upstream = run_length_decoded(json, "upstream");
  const std::string second(name_of(batch.op->second));
  if (batch.op->has_second_row()) batch.second = run_length_decoded(json, second.c_str());
  if (batch.op->second == Second::target) {
    for (const double target : run_length_decoded(json, second.c_str())) {
      if (target != std::trunc(target) || std::abs(target) > 0x1p53)
        throw InputError(fmt::format("target {} is no class index", target));
      batch.targets.push_back(static_cast<std::int64_t>(target));
    }
  }
  batch.round();
  batch.validate();
  return batch;
}

Finding read_finding(const Json& json) {
  Finding finding{kind_named(text(json, "kind")), enum_named<Output>("output", text(json, "output"), kOutputNames),
                  read_batch(json.at("witness"))};
  if (json.contains("got")) {
    finding.row = count(json, "row");
    finding.column = count(json, "column");
    finding.element = {number(json.at("got")), text(json, "exact"), number(json.at("ulp")),
                       number(json.at("over_textbook")), number(json.at("over_strict"))};
  }
  finding.detail = text(json, "detail");
  finding.origin = text(json, "origin");
  finding.rank = {json.at("rank").at(0), json.at("rank").at(1)};
  return finding;
}

Statistics read_statistics(const Json& json) {
  Statistics statistics;
  for (const Gauge gauge : kGauges) {
    statistics.maximum[gauge] = {number(json.at(kMaximumKeys[gauge])), json.at("first_reached_in_batch").at(gauge)};
  }
  const Json& counts = list(json, "ulp_histogram");
  if (counts.size() > Histogram::kBuckets) throw InputError("'ulp_histogram' has too many buckets");
  for (std::size_t bucket = 0; bucket < counts.size(); ++bucket) statistics.histogram.counts[bucket] = counts[bucket];
  if (json.contains("max_ulp_at")) statistics.worst_row = read_batch(json.at("max_ulp_at"));
  return statistics;
}

std::vector<Sample> read_curve(const Json& result, const char* name) {
  if (!result.contains(name)) return {};
  std::vector<Sample> curve(list(result.at(name), "x").size());
  for (const auto& [key, field] : kSampleKeys) {
    for (std::size_t k = 0; k < curve.size(); ++k) curve[k].*field = number(result.at(name).at(key).at(k));
  }
  return curve;
}

Probes read_probes(const Json& json) {
  Probes probes{.margin_curve = read_curve(json, "margin_curve"), .gap_curve = read_curve(json, "gap_curve")};
  for (std::size_t k = 0; json.contains("cliffs") && k < list(json, "cliffs").size(); ++k) {
    const Json& cliff = json.at("cliffs").at(k);
    probes.cliffs.push_back({count(cliff, "classes"), count(cliff, "target")});
    if (!cliff.at("margin").is_null()) probes.cliffs.back().margin = number(cliff.at("margin"));
  }
  if (json.contains("noise_floor")) probes.noise_floor = number(json.at("noise_floor"));
  if (json.contains("policies")) json.at("policies").get_to(probes.policies);
  return probes;
}

Plan read_plan(const Json& json) {
  Plan plan{text(json, "command"), text(json, "effort"), text(json, "file"), count(json, "seed")};
  plan.criteria.level = enum_named<Level>("level", text(json, "level"), kLevelNames);
  for (const Json& kind : list(json, "allow")) plan.criteria.allowed.add(kind_named(kind.get<std::string>()));
  plan.criteria.max_ulp = number(json.at("max_ulp"));
  return plan;
}

Signature read_signature(const Json& json) {
  const bool has_gradient = !json.at("gradient_dtype").is_null();
  return {
      &op_named(text(json, "op")),
      &format_named(text(json, "dtype")),
      {&format_named(text(json, "value_dtype")), has_gradient ? &format_named(text(json, "gradient_dtype")) : nullptr},
      enum_named<Reduction>("reduction", text(json, "reduction"), kReductionNames),
      find_name("definition", text(json, "definition"), {"softmax", "stablemax"}) == 1,
      json.at("overwrites_inputs"),
      json.at("compiles_each_shape")};
}

Result read_result(const Json& json) {
  Result result{.implementation = text(json, "implementation"), .device = text(json, "device")};
  json.at("flags").get_to(result.flags);
  result.in_process = json.at("in_process");
  if (!json.at("op").is_null()) result.signature = read_signature(json);
  result.plan = read_plan(json.at("plan"));
  if (json.contains("shard")) result.shard = {count(json.at("shard"), "index"), count(json.at("shard"), "count")};
  if (result.shard.index < 1 || result.shard.index > result.shard.count) throw InputError("'shard' is out of range");
  if (json.contains("resume_at")) result.resume_at = count(json, "resume_at");
  for (const auto& [key, field] : kTextKeys) result.*field = json.contains(key) ? text(json, key) : "";
  result.logits_checked = count(json, "logits_checked");
  result.logits_unsupported = count(json, "logits_unsupported");
  result.logits_outside_rule = count(json, "logits_outside_rule");
  result.repeatable = json.at("repeatable");
  for (const char* key : {"findings", "allowed"}) {
    for (const Json& finding : list(json, key)) result.findings.push_back(read_finding(finding));
  }
  for (const Output output : kOutputs) {
    const Json::json_pointer place(fmt::format("/statistics/{}", kOutputNames[output]));
    if (json.contains(place)) result.statistics[output] = read_statistics(json.at(place));
  }
  result.probes = read_probes(json);
  if (json.contains("search")) {
    const Json& search = json.at("search");
    result.search = {count(search, "calls"), search.at("seconds"), text(search, "corpus"),
                     count(search, "entries_loaded"), count(search, "entries_kept")};
  }
  result.timings = {json.at("timings").at("seconds"), count(json.at("timings"), "mpfr_logits")};
  result.merge({});  // sorts the findings
  return result;
}

/// Parses a document of our own, and turns the library's errors into ours.
template <class Read>
auto read_document(const std::string& text, Read read) {
  try {
    if (text.empty()) throw InputError("the file is empty");
    const Json json = Json::parse(text);
    if (!json.contains("schema") && !json.contains("logits")) throw InputError("it is no result or witness of ulpgate");
    if (json.contains("schema") && count(json, "schema") != kSchema) {
      throw InputError(fmt::format("it has schema {}, and this release reads {}", count(json, "schema"), kSchema));
    }
    return read(json);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw InputError(fmt::format("it is damaged or cut short: {:.300}", what.substr(what.find("] ") + 2)));
  }
}

}  // namespace

std::vector<Result> parse_results(const std::string& text) {
  return read_document(text, [](const Json& json) {
    if (!json.contains("results")) throw InputError("it holds no results");
    std::vector<Result> results;
    for (const Json& result : list(json, "results")) results.push_back(read_result(result));
    return results;
  });
}

std::vector<Witness> parse_witnesses(const std::string& document) {
  return read_document(document, [](const Json& json) {
    std::vector<Witness> witnesses;
    const auto add = [&](const Json& finding) {
      witnesses.push_back({read_batch(finding.at("witness")),
                           fmt::format("{} of the {}", text(finding, "kind"), text(finding, "output"))});
    };
    if (json.contains("logits")) {
      witnesses.push_back({read_batch(json), "a call"});
    } else if (json.contains("input")) {
      witnesses.push_back({read_batch(json.at("input")), "a call"});
    } else if (json.contains("witness")) {
      add(json);
    } else {
      for (const Json& result : list(json, "results")) {
        for (const char* key : {"findings", "allowed"}) std::ranges::for_each(list(result, key), add);
      }
    }
    return witnesses;
  });
}

}  // namespace ulpgate::reports
