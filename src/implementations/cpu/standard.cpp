// Max-subtraction, with every intermediate rounded to the format's precision.
#include "src/implementations/cpu/textbook.hpp"

ULPGATE_PLUGIN(plugin) {
  ulpgate::for_each_format([&]<class T>() {
    for (const auto& [op, kernel] : ulpgate::implementations::Textbook<T>::kKernels) plugin.add_rows<T>(op, kernel);
  });
}
