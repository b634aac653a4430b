// Source text from templates, and users' text within it.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ulpgate::reports::reproducer {

using Fields = std::map<std::string, std::string, std::less<>>;

/// A template's lines, without the empty one that starts a raw string.
///
///   $name              a field's text, which is not read again. Its further lines are indented like its first
///   @name TEXT         a line that is kept if the field is set and not empty; @!name for the opposite
///   @name=a,b TEXT     kept if it is a or b. A line may have several conditions
///   @name {  ...  @}   the same for the lines between
///
/// A line that holds only an empty field is left out.
std::string fill(std::string_view text, const Fields& fields);

/// The field for a condition.
inline std::string flag(bool holds) { return holds ? "yes" : ""; }

/// Any bytes as a literal that means the same in C and in a Python bytes object.
std::string string_literal(std::string_view text);

/// Each line behind `mark`, wrapped, and quoted if it could otherwise end the comment or continue it.
std::string comment(std::string_view mark, std::string_view text);

/// With commas between, and on lines of their own if they are long.
std::string item_list(const std::vector<std::string>& items, std::string_view indent);

}  // namespace ulpgate::reports::reproducer
