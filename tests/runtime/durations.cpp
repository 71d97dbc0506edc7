// durations.cpp - the duration macros in C++, where every one is a constant expression.
#include "durations.c" // NOLINT(bugprone-suspicious-include)
