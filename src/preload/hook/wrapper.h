/* Makes a hook from a row of a table. A row gives the parameters' types alone: they are named a1,
 * a2 and so on, as the vendors' references count them. Its effect is `(MACRO, arguments...)`, where
 * MACRO takes the forwarded call first, and is the whole body of the wrapper. The file that
 * includes the table defines WRAPPED_API as its enum gpu_api. */
#pragma once

#include "preload/base/compiler.h"
#include "preload/base/elf_lookup.h"
#include "preload/hook/hook.h"

#include <errno.h>

/* Types and whole statements cannot be put in parentheses. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* clang-format off */
#define EACH_1(f, t1) f(t1, a1)
#define EACH_2(f, t1, t2) EACH_1(f, t1), f(t2, a2)
#define EACH_3(f, t1, t2, t3) EACH_2(f, t1, t2), f(t3, a3)
#define EACH_4(f, t1, t2, t3, t4) EACH_3(f, t1, t2, t3), f(t4, a4)
#define EACH_5(f, t1, t2, t3, t4, t5) EACH_4(f, t1, t2, t3, t4), f(t5, a5)
#define EACH_6(f, t1, t2, t3, t4, t5, t6) EACH_5(f, t1, t2, t3, t4, t5), f(t6, a6)
#define EACH_7(f, t1, t2, t3, t4, t5, t6, t7) EACH_6(f, t1, t2, t3, t4, t5, t6), f(t7, a7)
#define EACH_8(f, t1, t2, t3, t4, t5, t6, t7, t8) EACH_7(f, t1, t2, t3, t4, t5, t6, t7), f(t8, a8)
#define EACH_9(f, t1, t2, t3, t4, t5, t6, t7, t8, t9) EACH_8(f, t1, t2, t3, t4, t5, t6, t7, t8), f(t9, a9)
#define EACH_10(f, t1, t2, t3, t4, t5, t6, t7, t8, t9, t10) EACH_9(f, t1, t2, t3, t4, t5, t6, t7, t8, t9), f(t10, a10)
#define EACH_11(f, t1, t2, t3, t4, t5, t6, t7, t8, t9, t10, t11) EACH_10(f, t1, t2, t3, t4, t5, t6, t7, t8, t9, t10), f(t11, a11)
#define EACH_12(f, t1, t2, t3, t4, t5, t6, t7, t8, t9, t10, t11, t12) EACH_11(f, t1, t2, t3, t4, t5, t6, t7, t8, t9, t10, t11), f(t12, a12)
#define EACH_13(f, t1, t2, t3, t4, t5, t6, t7, t8, t9, t10, t11, t12, t13) EACH_12(f, t1, t2, t3, t4, t5, t6, t7, t8, t9, t10, t11, t12), f(t13, a13)
#define EACH_14(f, t1, t2, t3, t4, t5, t6, t7, t8, t9, t10, t11, t12, t13, t14) EACH_13(f, t1, t2, t3, t4, t5, t6, t7, t8, t9, t10, t11, t12, t13), f(t14, a14)
#define EACH_15(f, t1, t2, t3, t4, t5, t6, t7, t8, t9, t10, t11, t12, t13, t14, t15) EACH_14(f, t1, t2, t3, t4, t5, t6, t7, t8, t9, t10, t11, t12, t13, t14), f(t15, a15)
#define EACH_16(f, t1, t2, t3, t4, t5, t6, t7, t8, t9, t10, t11, t12, t13, t14, t15, t16) EACH_15(f, t1, t2, t3, t4, t5, t6, t7, t8, t9, t10, t11, t12, t13, t14, t15), f(t16, a16)
#define SEVENTEENTH(t1, t2, t3, t4, t5, t6, t7, t8, t9, t10, t11, t12, t13, t14, t15, t16, chosen, ...) chosen
#define EACH(f, ...) SEVENTEENTH(__VA_ARGS__, EACH_16, EACH_15, EACH_14, EACH_13, EACH_12, EACH_11, EACH_10, \
    EACH_9, EACH_8, EACH_7, EACH_6, EACH_5, EACH_4, EACH_3, EACH_2, EACH_1, none)(f, __VA_ARGS__)
/* clang-format on */

#define AS_PARAMETER(type, name) type name
#define AS_ARGUMENT(type, name) name
#define PARAMETERS(...) EACH(AS_PARAMETER, __VA_ARGS__)
#define ARGUMENTS(...) EACH(AS_ARGUMENT, __VA_ARGS__)

#define UNWRAP(...) __VA_ARGS__
#define CALL_MACRO(forward, macro, ...) macro(forward, __VA_ARGS__)
#define APPLY(forward, ...) CALL_MACRO(forward, __VA_ARGS__)

/* The effect that most others are made of. The statements see `call` and `result`; those before
 * the call may declare variables for those after it. */
#define AROUND(forward, subject, before, after) \
    BEGIN(subject);                             \
    before;                                     \
    __auto_type result = forward;               \
    FINISH(after);                              \
    return result

#define AFTER(forward, subject, after) AROUND(forward, subject, , after)

#define BEGIN(subject)                                  \
    struct call call;                                   \
    call_begin(&call, &hook->api, (uint64_t)(subject)); \
    call.real = real

#define FINISH(after)                          \
    if (call.thread) {                         \
        int saved_errno = *call.errno_address; \
        after;                                 \
        *call.errno_address = saved_errno;     \
    }                                          \
    call_end(&call)

#define THUNK(type, function, hook_flags, parameters, leading_arguments, slot)       \
    static type thunk_##slot##_##function parameters {                               \
        void *real = atomic_load(&hook_##function.reals[slot]);                      \
        return (hook_flags)&INLINED ? body_##function(UNWRAP leading_arguments real) \
                                    : run_##function(UNWRAP leading_arguments real); \
    }

/* The body takes the real function last, so that a thunk leaves the other arguments where they are.
 * The "leading" lists end with a comma, unless they are empty. Declaring the function once more has
 * the compiler check the row against the vendor's header. */
#define DEFINE_HOOK_FROM(type, function, call_name, first_version, hook_flags, effect, parameters, \
                         arguments, leading_parameters, leading_arguments)                         \
    extern type function parameters;                                                               \
    static struct hook hook_##function;                                                            \
    INLINE static type body_##function(UNWRAP leading_parameters void *real) {                     \
        __attribute__((unused)) struct hook *const hook = &hook_##function;                        \
        APPLY(((__typeof__(&function))real)arguments, UNWRAP effect);                              \
    }                                                                                              \
    OUT_OF_LINE static type run_##function(UNWRAP leading_parameters void *real) {                 \
        return body_##function(UNWRAP leading_arguments real);                                     \
    }                                                                                              \
    THUNK(type, function, hook_flags, parameters, leading_arguments, 0)                            \
    THUNK(type, function, hook_flags, parameters, leading_arguments, 1)                            \
    THUNK(type, function, hook_flags, parameters, leading_arguments, 2)                            \
    THUNK(type, function, hook_flags, parameters, leading_arguments, 3)                            \
    static struct hook hook_##function = {                                                         \
        .api = {.name = #call_name, .gpu_api = WRAPPED_API, .is_timed = (hook_flags)&TIMED},       \
        .thunks = {thunk_0_##function, thunk_1_##function, thunk_2_##function,                     \
                   thunk_3_##function},                                                            \
        .symbol = #function,                                                                       \
        .since = (first_version),                                                                  \
        .flags = (hook_flags),                                                                     \
    };

/* `missing` is for a program that calls through a weak reference when no library has the name. */
#define DEFINE_EXPORT_FROM(type, function, missing, parameters, leading_parameters,                \
                           leading_arguments)                                                      \
    COLD static type bind_##function(UNWRAP leading_parameters const void *caller) {               \
        void *real = binding_resolve(&hook_##function.exported, caller, #function, elf_find_next); \
        return real ? run_##function(UNWRAP leading_arguments real) : (type)(missing);             \
    }                                                                                              \
    EXPORTED type function parameters {                                                            \
        const void *caller = __builtin_return_address(0);                                          \
        void *real = binding_known(&hook_##function.exported, caller);                             \
        return real ? run_##function(UNWRAP leading_arguments real)                                \
                    : bind_##function(UNWRAP leading_arguments caller);                            \
    }

#define DEFINE_HOOK(type, function, call_name, first_version, hook_flags, types, effect) \
    DEFINE_HOOK_FROM(type, function, call_name, first_version, hook_flags, effect,       \
                     (PARAMETERS types), (ARGUMENTS types), (PARAMETERS types, ),        \
                     (ARGUMENTS types, ))
#define DEFINE_EXPORT(type, function, types, missing)                                     \
    DEFINE_EXPORT_FROM(type, function, missing, (PARAMETERS types), (PARAMETERS types, ), \
                       (ARGUMENTS types, ))

/* NOLINTEND(bugprone-macro-parentheses) */
