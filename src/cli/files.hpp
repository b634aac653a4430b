// Reading and writing whole files. Every error is an InputError that names the file.
#pragma once

#include <filesystem>
#include <string>

#include "ulpgate/error.hpp"

namespace ulpgate::cli {

std::string read_file(const std::string& path);

template <class Parse>
auto parse_file(const std::string& path, Parse parse) {
  const std::string text = read_file(path);
  try {
    return parse(text);
  } catch (const InputError& error) {
    throw InputError(path + ": " + error.what());
  }
}

/// So that a long run does not end with nowhere to put its result.
void require_writable(const std::filesystem::path& path);

void make_folder(const std::filesystem::path& path);

/// The user's. Where there is none, the error says to name `alternative`.
std::filesystem::path cache_folder(std::string_view alternative);

/// The end of an implementation's name, in letters that any file name can have.
std::string file_name_for(const std::string& implementation);

/// A reader sees the old file or the new one, never a part.
void write_file(const std::filesystem::path& path, const std::string& text);

}  // namespace ulpgate::cli
