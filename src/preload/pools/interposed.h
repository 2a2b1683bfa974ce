/* For a C++ function that we export in front of a framework's own. */
#pragma once

#include "preload/base/elf_lookup.h"
#include "preload/hook/binding.h"

/* The framework's function, for the export that this is used in; NULL if there is none. */
#define ORIGINAL(function, symbol)                                                                \
    __extension__({                                                                               \
        READ_MOSTLY static struct bindings bindings;                                              \
        const void *caller = __builtin_return_address(0);                                         \
        void *real = binding_known(&bindings, caller);                                            \
        (__typeof__(&(                                                                            \
            function)))(real ? real : binding_resolve(&bindings, caller, symbol, elf_find_next)); \
    })
