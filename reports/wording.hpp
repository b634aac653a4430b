// Phrases that every report for people shares.
#pragma once

#include <string>
#include <string_view>

#include "ulpgate/result.hpp"

namespace ulpgate::reports {

/// With control characters spelt out, so that a name or a message cannot steer a terminal. Keeps line breaks if asked.
std::string printable(std::string_view text, bool keep_lines = false);

/// As one word of a shell command.
std::string shell_word(std::string_view text);

/// "standard  cross_entropy  fp32"
std::string subject_of(const Result& result);

/// What tells it from other results of its implementation, op and format: "temperature=2, cpu (avx2)". May be empty.
std::string variant_of(const Result& result);

/// The options that change its answers: "label_smoothing=0.1".
std::string options_in(const Signature& signature);

/// "label_smoothing=0.1 reduction=mean". A long list of weights is cut.
std::string describe(const Options& options, OptionSet shown);

/// "logits transposed, backward run twice"; empty if it is plain.
std::string describe(const Layout& layout, const Op& op);

/// "logits [17, 0]  target 0". Runs are counted, and a long array is cut.
std::string describe(const Batch& batch);

/// "1 finding", "2 findings"
std::string counted(std::ptrdiff_t count, std::string_view noun);

/// Three digits, or a whole number up to a million.
std::string rough(double x);

/// An exact value to `digits` digits, whatever its exponent.
std::string abridged(const std::string& exact, int digits);

/// An option as its reader would type it: "--level textbook", or level="textbook" in Python.
std::string option_text(bool in_process, std::string_view name, std::string_view value);

/// The flags or keywords that declare these options.
std::vector<std::string> declarations(bool in_process, const Options& options, OptionSet shown);

/// The command that shows a finding again.
std::string command_for(const Result& result, const Finding& finding);

}  // namespace ulpgate::reports
