// Stands in for CUDA's runtime and its built-in functions. Every .cu file gets it first, as under nvcc.
#pragma once

#include "emulation/host_api.hpp"
#include "emulation/launch.hpp"
#include "emulation/vector_types.hpp"

#ifdef __CUDACC__
#include "emulation/atomics.hpp"
#include "emulation/math.hpp"
#include "emulation/threads.hpp"
#endif
