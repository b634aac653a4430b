// Stands in for CUDA's constants, as far as losses use them.
#pragma once

#define CUDART_INF_F __builtin_inff()
#define CUDART_NAN_F __builtin_nanf("")
#define CUDART_INF __builtin_inf()
#define CUDART_NAN __builtin_nan("")
#define CUDART_MAX_NORMAL_F __FLT_MAX__
#define CUDART_MIN_DENORM_F __FLT_DENORM_MIN__
#define CUDART_ZERO_F 0.0F
#define CUDART_ONE_F 1.0F
// NOLINTBEGIN(modernize-use-std-numbers)
#define CUDART_L2E 1.4426950408889634
#define CUDART_LN2 0.69314718055994529
#define CUDART_PI 3.1415926535897931
// NOLINTEND(modernize-use-std-numbers)
#define CUDART_L2E_F static_cast<float>(CUDART_L2E)
#define CUDART_LN2_F static_cast<float>(CUDART_LN2)
#define CUDART_PI_F static_cast<float>(CUDART_PI)
