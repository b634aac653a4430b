// What this process may use of the machine, within the limits of its container and its own resource limits.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

namespace ulpgate::runner {

// In each, `root` is a folder that stands for / in a test.

/// The cores that it may run on, or as many as the least CPU quota of its control groups pays for.
int available_cores(const std::string& root = "");

/// The bytes that it may still take, by the system's count and by that of each of its control groups.
std::size_t available_memory(const std::string& root = "");

/// As many of the `wanted` threads, each with a worker, as there are memory, descriptors and processes for. At least 1.
int affordable_threads(int wanted, const std::string& root = "");

/// Tells the libraries of later workers of a CPU quota, which they do not read. Call it while there is one thread.
void limit_library_threads(const std::string& root = "");

/// How many processes Linux has killed for lack of memory, since it started.
std::size_t out_of_memory_kills();

/// The path of this program.
std::filesystem::path program();

}  // namespace ulpgate::runner
