// Stands in for Thrust's complex numbers, which PyTorch's headers use under nvcc.
#pragma once

#include <complex>

namespace thrust {

using namespace std;

template <class T>
struct complex : std::complex<T> {
  using std::complex<T>::complex;
  constexpr complex(const std::complex<T>& number) : std::complex<T>(number) {}  // NOLINT(google-explicit-constructor)
};

}  // namespace thrust
