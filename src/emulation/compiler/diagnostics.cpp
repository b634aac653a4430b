#include "src/emulation/compiler/diagnostics.hpp"

#include <fmt/format.h>

#include <regex>
#include <sstream>

#include "src/emulation/compiler/translate.hpp"
#include "src/support/error.hpp"
#include "src/support/text.hpp"

namespace ulpgate::emulation {
namespace {

constexpr std::size_t kMostLines = 30;
constexpr std::size_t kLongestLine = 400;

/// The part of CUDA that an error misses; or empty.
std::string missing_part(const std::string& error) {
  static const std::regex of_header(
      R"(((?:cuda|cub|cute|cutlass|thrust|cooperative_groups|nvtx3|ATen/(?:native/)?cuda|c10/cuda)/[\w./]+|(?:cu|nv|nccl)\w*\.h): No such file)");
  static const std::regex of_lack(
      "not declared|not been declared|does not name|not a member|no member|no arguments to|no type named");
  static const std::regex of_name(
      R"('((?:__(?!ulpgate)|cuda[A-Z]|cu(?:blas|dnn|rand|fft|sparse)|CU[A-Z]+_|cu[A-Z]|atomic[A-Z]|tex[123]D|h2[a-z]|clock64|make_[a-z]+[1-4]|CUB_|erfc?inv|erfcx|(?:sin|cos|sincos)pi|rcbrt|rhypot|rnorm|normcdfinv)\w*|h(?:sin|cos|log10|ceil|trunc)|thrust|cute|cutlass|cuda|wmma)')");
  static const std::regex of_member(
      R"('(\w+)'.* '(?:namespace |class |struct |const )*((?:nvcuda|cub|cuda|cooperative_groups|cg|at::cuda|c10::cuda|cudaDeviceProp)\b[\w:]*))");
  static const std::regex of_class(
      R"('(?:class |struct |const )*((?:cub|cooperative_groups|cudaDeviceProp)\b[\w:]*).* named '(\w+)')");
  static const std::regex of_assertion(R"(failed: (.*) is not emulated)");
  std::smatch parts;
  if (std::regex_search(error, parts, of_header) || std::regex_search(error, parts, of_assertion)) return parts[1];
  if (!std::regex_search(error, of_lack)) return "";
  const std::string plain = error.substr(0, error.find("; did you mean"));
  if (std::regex_search(plain, parts, of_member)) return fmt::format("{}::{}", parts[2].str(), parts[1].str());
  if (std::regex_search(plain, parts, of_class)) return fmt::format("{}::{}", parts[1].str(), parts[2].str());
  return std::regex_search(plain, parts, of_name) ? parts[1].str() : "";
}

}  // namespace

void require_compiled(const ShellResult& compiler) {
  if (compiler.status == 0) return;
  std::istringstream lines(compiler.output);
  std::string shown;
  std::string first_error;
  std::string users_place;
  static const std::regex of_place(R"(^(.+?:\d+):\d+: )");
  std::size_t count = 0;
  for (std::string line; std::getline(lines, line) && (count < kMostLines || first_error.empty());) {
    line.resize(std::min(line.size(), kLongestLine));
    const bool is_own = line.find("/emulation/include/") != std::string::npos;
    std::smatch parts;
    if (first_error.empty() && !is_own && std::regex_search(line, parts, of_place)) users_place = parts[1];
    if (first_error.empty() && line.find("error: ") != std::string::npos) first_error = line;
    // What the translation made of a launch means nothing to its author.
    if (line.starts_with("In file included") || line.find("ulpgate::emulation") != std::string::npos) {
      if (line != first_error) continue;
    }
    shown += "\n" + line;
    ++count;
  }
  shown = printable(shown, true);
  if (compiler.status > 128 || first_error.find("Killed") != std::string::npos ||
      first_error.find("unrecognized") != std::string::npos)
    throw Unavailable("the compiler failed. The emulation needs GCC 11 or later." + shown);
  if (const std::string part = missing_part(first_error); !part.empty())
    throw Unavailable(printable(fmt::format("{}: not emulated: {}", users_place, part)));
  throw InputError("it does not compile:" + shown);
}

}  // namespace ulpgate::emulation
