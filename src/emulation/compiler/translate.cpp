#include "src/emulation/compiler/translate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <regex>
#include <set>

#include "src/emulation/compiler/tokens.hpp"
#include "src/support/error.hpp"

namespace ulpgate::emulation {
namespace {

using Words = std::initializer_list<std::string_view>;

class Translation {
 public:
  explicit Translation(std::string_view preprocessed) : tokens_(users_tokens(preprocessed)) {
    for (const Token& token : tokens_) written_.push_back(token.text);
  }

  std::string text(bool for_torch) {
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      if (for_torch) move_to_cpu(at);
      if (reads(at, {"<", "<", "<"}) && !is(at - 1, {"operator"})) translate_launch(at);
      if (is(at, {"__shared__"})) translate_shared(at);
      if (is(at, {"{"})) scopes_.push_back(scope_opened_by(at));
      if (is(at, {"}"}) && scopes_.size() > 1) scopes_.pop_back();
      if (is(at, {"__cluster_dims__"})) throw Unavailable(place(at) + ": not emulated: __cluster_dims__");
      if (is(at, {"__launch_bounds__"})) translate_launch_bounds(at);
      if (is(at, {"asm", "__asm", "__asm__"})) translate_assembly(at);
    }
    std::string all;
    for (std::size_t at = 0; at < tokens_.size(); ++at) all.append(tokens_[at].before).append(written_[at]);
    return all;
  }

 private:
  [[nodiscard]] bool is(std::size_t at, Words any) const {
    return at < tokens_.size() && std::ranges::count(any, tokens_[at].text) != 0;
  }
  [[nodiscard]] bool reads(std::size_t at, Words all) const {
    return std::ranges::all_of(all, [&](std::string_view word) { return is(at++, {word}); });
  }
  [[nodiscard]] bool is_name(std::size_t at) const { return at < tokens_.size() && tokens_[at].is_name(); }
  [[nodiscard]] std::string place(std::size_t at) const {
    return fmt::format("{}:{}", tokens_[at].file, tokens_[at].line);
  }

  [[nodiscard]] bool opens(std::size_t at) const { return is(at, {"(", "[", "{"}); }
  [[nodiscard]] bool closes(std::size_t at) const { return is(at, {")", "]", "}"}); }

  /// The other bracket of a pair.
  [[nodiscard]] std::size_t partner(std::size_t bracket) const {
    const bool forward = opens(bracket);
    int depth = 0;
    for (std::size_t at = bracket; at < tokens_.size(); forward ? ++at : --at) {
      depth += static_cast<int>(opens(at)) - static_cast<int>(closes(at));
      if (depth == 0) return at;
    }
    throw InputError(fmt::format("{}: error: this '{}' has no partner", place(bracket), tokens_[bracket].text));
  }

  /// The first from `start` on that is outside brackets and passes the test, or else the end of the statement.
  template <class Test>
  [[nodiscard]] std::size_t find(std::size_t start, Test test) const {
    std::size_t at = start;
    while (at + 1 < tokens_.size() && !test(at) && !is(at, {";"}) && !closes(at))
      at = (opens(at) ? partner(at) : at) + 1;
    return at;
  }

  /// A namespace is the same scope each time that it is opened.
  [[nodiscard]] std::string scope_opened_by(std::size_t brace) const {
    if (is(brace - 1, {"namespace"}) || is(brace - 2, {"namespace"}))
      return scopes_.back() + "/" + tokens_[brace - 1].text;
    return std::to_string(brace);
  }

  /// Takes these tokens out, and returns them as one line.
  std::string cut(std::size_t begin, std::size_t end) {
    std::string line;
    for (std::size_t at = begin; at < end; ++at)
      line += (tokens_[at].before.empty() ? "" : " ") + std::exchange(written_[at], "");
    return line;
  }

  /// As in ns::kernel<T, 4>, (*pointer) or table[k].kernel.
  [[nodiscard]] std::size_t start_of_callee(std::size_t end) const {
    std::size_t at = end - 1;
    if (is(at, {">"})) {
      for (int depth = 1; depth > 0 && --at < tokens_.size();) {
        if (closes(at)) at = partner(at);
        depth += static_cast<int>(is(at, {">"})) - static_cast<int>(is(at, {"<"}));
      }
      --at;
    }
    if (is(at, {"]"})) return start_of_callee(partner(at));
    if (is(at, {")"}) && is_name(partner(at) - 1) && !is(partner(at) - 1, {"else", "do", "return"}))
      throw Unavailable(place(end) + ": not emulated: a launch of what a function returns");
    if (is(at, {")"})) return partner(at);
    if (!is_name(at)) throw InputError(place(end) + ": error: no kernel stands before <<<");
    const std::size_t first = is(at - 1, {"template"}) ? at - 1 : at;
    if (is(first - 1, {"."})) return start_of_callee(first - 1);
    if (reads(first - 2, {"-", ">"})) return start_of_callee(first - 2);
    if (!reads(first - 2, {":", ":"})) return first;
    const bool has_scope = is(first - 3, {">"}) || (is_name(first - 3) && !is(first - 3, {"else", "do", "return"}));
    return has_scope ? start_of_callee(first - 2) : first - 2;
  }

  void translate_launch(std::size_t open) {
    const std::size_t close = find(open, [&](std::size_t at) { return reads(at, {">", ">", ">", "("}); });
    if (!is(close, {">"})) throw InputError(place(open) + ": error: this <<< has no >>> and arguments");
    const std::string callee = cut(start_of_callee(open), open);
    cut(open, open + 3);
    cut(close, close + 3);
    written_[open] = fmt::format(
        " ::ulpgate::emulation::launcher("
        "[=](auto ulpgate_visit) -> decltype(ulpgate_visit({0})) {{ return ulpgate_visit({0}); }}, "
        "[=](const auto&... ulpgate_all) -> decltype({0}(ulpgate_all...)) {{ {0}(ulpgate_all...); }}, ",
        callee);
    written_[close] = ")";
    for (std::size_t at = close + 4; at < partner(close + 3); ++at) {
      if (is(at, {"__null"})) written_[at] = "nullptr";
    }
  }

  /// The declaration becomes a typedef, so that the compiler works out each type. Each name becomes a static reference,
  /// which a lambda needs no more to capture than the variable itself.
  void translate_shared(std::size_t keyword) {
    std::size_t begin = keyword;
    while (begin > 0 && !is(begin - 1, {";", "{", "}", ":"}))
      begin = is(begin - 1, {")"}) ? partner(begin - 1) : begin - 1;
    const std::size_t end = find(keyword, [](std::size_t /*at*/) { return false; });
    bool is_dynamic = false;
    std::string references;
    int angles = 0;
    for (std::size_t at = begin; at < end; at = (opens(at) ? partner(at) : at) + 1) {
      angles += static_cast<int>(is(at, {"<"})) - static_cast<int>(is(at, {">"}));
      is_dynamic = is_dynamic || is(at, {"extern"});
      if (is(at, {"="})) throw InputError(place(at) + ": error: a __shared__ variable cannot be initialised");
      if (is(at, {"extern", "static"})) cut(at, at + 1);
      if (is(at, {"alignas", "__attribute__"})) {
        cut(at, partner(at + 1) + 1);
      } else if (at > keyword && angles == 0 && is_name(at) && ends_declarator(at + 1)) {
        const std::string& name = tokens_[at].text;
        written_[at] = fmt::format("ulpgate_type_of_{}", name);
        references += " ";
        if (!declared_.emplace(scopes_.back(), name).second && is_dynamic) continue;
        references +=
            fmt::format("static auto& {} = ::ulpgate::emulation::{}<{}>({});", name,
                        is_dynamic ? "dynamic_shared" : "shared", written_[at], is_dynamic ? "" : '"' + name + '"');
      }
    }
    if (!is(end, {";"}) || references.empty())
      throw Unavailable(place(keyword) + ": not emulated: this form of a __shared__ declaration");
    written_[keyword] = "typedef";
    written_[end] += references;
  }

  [[nodiscard]] bool ends_declarator(std::size_t at) const {
    while (is(at, {"alignas", "__attribute__"})) at = partner(at + 1) + 1;
    return is(at, {"[", ",", ";"});
  }

  void translate_launch_bounds(std::size_t keyword) {
    const std::size_t end = partner(keyword + 1) + 1;
    cut(keyword, keyword + 1);
    const std::string bounds = cut(keyword + 1, end);
    const std::size_t body = find(end, [&](std::size_t at) { return is(at, {"{"}); });
    if (is(body, {"{"})) written_[body] += fmt::format(" ::ulpgate::emulation::launch_bounds{};", bounds);
  }

  /// One approximate function of a float is run. Anything else is refused, but only if a thread gets there.
  void translate_assembly(std::size_t keyword) {
    const std::size_t open = find(keyword, [&](std::size_t at) { return is(at, {"("}); });
    const bool is_label = is(keyword - 1, {")"}) && !is(partner(keyword - 1) - 1, {"if", "for", "while", "constexpr"});
    if (!is(open, {"("}) || is_label) return;
    const std::size_t close = partner(open);
    std::string instruction;
    std::size_t at = open + 1;
    for (; tokens_[at].text.starts_with('"'); ++at)
      instruction += tokens_[at].text.substr(1, tokens_[at].text.size() - 2);
    instruction = std::regex_replace(instruction, std::regex(R"(\\[nt]|[\s{}]+)"), " ");
    if (instruction.find_first_not_of(' ') == std::string::npos) return;
    std::vector<std::string> operands;
    for (; at < close; ++at) {
      if (!is(at, {"("})) continue;
      operands.push_back(cut(at, partner(at) + 1));
      at = partner(at);
    }
    cut(keyword, close + 1);
    std::smatch parts;
    static const std::regex unary(R"( *(ex2|lg2|rcp|rsqrt|sqrt|tanh)\.approx(\.ftz)?\.f32 +%0, *%([01]) *; *)");
    static const std::regex lane(R"( *mov\.[bsu]32 +%0, *%%?laneid *; *)");
    if (std::regex_match(instruction, parts, unary) && std::stoul(parts[3]) < operands.size()) {
      written_[keyword] = fmt::format("{0} = {1}(::ulpgate::emulation::ptx::{2}({1}({3})))", operands[0],
                                      parts[2].matched ? "::ulpgate::emulation::flushed" : "", parts[1].str(),
                                      operands[std::stoul(parts[3])]);
    } else if (std::regex_match(instruction, lane) && !operands.empty()) {
      written_[keyword] = operands[0] + " = ::ulpgate::emulation::own_lane()";
    } else {
      std::regex_search(instruction, parts, std::regex(R"((^|\s)([a-z][\w.:]*))"));
      written_[keyword] = fmt::format("::ulpgate::emulation::refuse(\"the inline PTX {}\")", parts[2].str());
    }
  }

  /// As in == torch::kCPU.
  [[nodiscard]] bool is_compared(std::size_t name) const {
    while (reads(name - 2, {":", ":"})) name -= 3;
    return is(name - 1, {"="}) && is(name - 2, {"=", "!"});
  }

  void move_to_cpu(std::size_t at) {
    const bool is_member = is(at - 1, {"."}) || reads(at - 2, {"-", ">"});
    if (is_member && is(at, {"is_cpu"})) written_[at] = "is_meta";
    if (is_member && is(at, {"is_cuda"})) written_[at] = "is_cpu";
    if (is_member && is(at, {"cuda"}) && is(at + 1, {"("})) written_[at] = "cpu";
    if (is_member && reads(at, {"type", "(", ")", ".", "is_cuda"})) written_[at] = "device";
    // False, and so device 0.
    if (is_member && is(at, {"get_device"})) written_[at] = "is_meta";
    if (is(at, {"kCPU", "CPU"}) && is_compared(at)) written_[at] = is(at, {"CPU"}) ? "Meta" : "kMeta";
    if (is(at, {"kCUDA"})) written_[at] = "kCPU";
    if (is(at, {"CUDA"}) && is(at - 3, {"DeviceType", "DispatchKey", "Backend"})) written_[at] = "CPU";
    if (is(at, {R"("cuda")", R"("cuda:0")"})) written_[at] = R"("cpu")";
  }

  std::vector<Token> tokens_;
  std::vector<std::string> written_;  ///< in place of each token
  std::vector<std::string> scopes_{""};
  std::set<std::pair<std::string, std::string>> declared_;  ///< the shared variables, by scope and name
};

}  // namespace

std::string translate(std::string_view preprocessed, bool for_torch) {
  return Translation(preprocessed).text(for_torch);
}

}  // namespace ulpgate::emulation
