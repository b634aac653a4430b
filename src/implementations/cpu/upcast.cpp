// Max-subtraction in fp64, whatever the format. That moves the cliff, and does not remove it.
#include "src/implementations/cpu/textbook.hpp"

ULPGATE_PLUGIN(plugin) {
  using ulpgate::implementations::InFormat;
  using ulpgate::implementations::Textbook;
  ulpgate::for_each_format([&]<class T>() {
    for (const auto& [op, kernel] : Textbook<T, InFormat<double>>::kKernels) plugin.add_rows<T>(op, kernel);
  });
}
