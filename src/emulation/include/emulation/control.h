/* What a worker calls in the emulation's runtime, around each call of the code under test. */
#ifndef ULPGATE_EMULATION_CONTROL_H
#define ULPGATE_EMULATION_CONTROL_H

/* NOLINTBEGIN(modernize-*): this header is C. */
#include <stddef.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

typedef struct ulpgate_emulation_fault {
  const char* kind; /* a misuse of memory by its name, "crash", or "unsupported" */
  const char* message;
  const char* cause; /* what is the same on every input */
} ulpgate_emulation_fault;

/* Kernels may use this memory until it is forgotten. `name` must last as long. */
void ulpgate_emulation_declare(const void* memory, size_t bytes, const char* name, int is_for_host_too);
void ulpgate_emulation_forget(const void* memory);
int ulpgate_emulation_knows(const void* memory);
/* Whether any kernel has been launched, or was about to be. */
int ulpgate_emulation_has_launched(void);
/* The first fault since the last time that this was called, or NULL. It is valid until the next time. */
const ulpgate_emulation_fault* ulpgate_emulation_take_fault(void);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
/* NOLINTEND(modernize-*) */

#endif
