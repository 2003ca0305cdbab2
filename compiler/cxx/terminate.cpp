// The report of an uncaught exception. The library's own would print `what()` without a check, and
// that text is often in a string of the program's.
#include <cstdio>
#include <cstdlib>
#include <cxxabi.h>
#include <exception>
#include <typeinfo>

namespace {

/// In the library's words, which people search for.
[[noreturn]] void report() {
    const std::type_info *type = abi::__cxa_current_exception_type();
    if (type == nullptr) {
        __gnu_cxx::__verbose_terminate_handler();
        std::abort();
    }
    int status = 0;
    const char *name = abi::__cxa_demangle(type->name(), nullptr, nullptr, &status);
    std::fprintf(stderr, "terminate called after throwing an instance of '%s'\n",
                 status == 0 ? name : type->name());
    try {
        throw;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "  what():  %s\n", error.what());
        std::abort();
    } catch (...) {
        std::abort();
    }
}

} // namespace

/// The pass makes this an early constructor of a program that has a store.
[[gnu::used]] static void start() __asm__("ringfort.start.cxx");
static void start() {
    if (std::get_terminate() == __gnu_cxx::__verbose_terminate_handler) {
        std::set_terminate(report);
    }
}
