// Found before libstdc++'s header of this name. It has the members of std::string compiled into the
// program, where they are instrumented. The streams stay in the library.
#pragma GCC system_header

#if __has_include_next(<bits/c++config.h>)
#include_next <bits/c++config.h>
#endif

#undef _GLIBCXX_EXTERN_TEMPLATE
#define _GLIBCXX_EXTERN_TEMPLATE (-1)
