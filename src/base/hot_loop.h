#pragma once

// For the few loops that set the speed of recording and reading. On x86-64 the function is built a second
// time for processors with BMI2, whose shifts are three times cheaper, and the loader picks one.
// It must not throw: GCC takes a call to such a function for one that cannot.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__) && __GNUC__ >= 12
#define TIMELOOM_HOT_LOOP __attribute__((target_clones("arch=x86-64-v3", "default"), flatten))
#else
#define TIMELOOM_HOT_LOOP
#endif
