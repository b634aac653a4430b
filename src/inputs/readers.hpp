// The file formats. Each reader throws an InputError that gives the cause, and open_array adds the file's name.
#pragma once

#include "src/inputs/stored.hpp"

namespace ulpgate::inputs {

/// `where` is FILE or FILE:NAME. The format is told from the content. Throws an InputError that names the file.
Stored open_array(const std::string& where, Role role, const Extents& fitting_sizes = {});

/// Reads the header front to back, so `bytes` may be sequential.
Stored read_npy(std::shared_ptr<const Bytes> bytes, const Request& request);
Stored read_npz(const Request& request);
Stored read_safetensors(std::shared_ptr<const Bytes> bytes, const Request& request);
/// Converts the text into a scratch file of doubles.
Stored read_csv(const Bytes& bytes, const Request& request);

}  // namespace ulpgate::inputs
