// Makes each row of a stored array one read. Each of these moves it to a scratch file, if it has anything to do.
#pragma once

#include "src/inputs/stored.hpp"

namespace ulpgate::inputs {

/// Batches are read in any order, and again for each op and format, which a compressed stream does not allow.
void inflate(Stored& stored);

/// In another order, each number of a row lies in a disk block of its own.
void make_row_major(Stored& stored);

}  // namespace ulpgate::inputs
