// Loading a pickle runs code, so none is read. Each of these throws an InputError with a command that converts it.
#pragma once

#include "src/inputs/stored.hpp"

namespace ulpgate::inputs {

[[noreturn]] void refuse_torch_file(const std::string& path);
[[noreturn]] void refuse_pickle(const std::string& path);
/// NumPy pickles an array of objects, such as a dict or rows of several lengths.
[[noreturn]] void refuse_objects(const Request& request, std::size_t axes);

}  // namespace ulpgate::inputs
