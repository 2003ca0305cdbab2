// Allocation, exceptions and run-time types.
#include "common.h"

#include <cstdint>
#include <exception>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <typeinfo>
#include <vector>

struct alignas(256) Aligned {
    char bytes[300];
};

template <class Owner> static void checkBlock(Owner owner) {
    CHECK_STORED(owner.get());
    CHECK(reinterpret_cast<std::uintptr_t>(owner.get()) % alignof(typename Owner::element_type) ==
          0);
}

template <class Type> static void everyForm() {
    checkBlock(std::unique_ptr<Type>(new Type));
    checkBlock(std::unique_ptr<Type[]>(new Type[3]));
    checkBlock(std::unique_ptr<Type>(new (std::nothrow) Type));
    checkBlock(std::unique_ptr<Type[]>(new (std::nothrow) Type[3]));
}

static void exhaustion() {
    static int tries = 0;
    const std::size_t tooMuch = std::size_t{1} << 60;
    std::set_new_handler([] {
        if (++tries == 3) {
            std::set_new_handler(nullptr);
        }
    });
    void *volatile block = nullptr;
    try {
        block = operator new(tooMuch);
    } catch (const std::bad_alloc &error) {
        std::printf("%s after %d tries\n", error.what(), tries);
    }
    operator delete(block);
    block = operator new(tooMuch, std::nothrow);
    CHECK(block == nullptr);
    operator delete(block);
}

struct Failure : std::runtime_error {
    explicit Failure(const std::string &text) : std::runtime_error(text), trail(3, text) {}
    std::vector<std::string> trail;
};

static void descend(const std::string &path) {
    if (path.size() > 5000) {
        throw Failure(path);
    }
    descend(path + std::string(500, 'x'));
}

static void exceptions() {
    std::vector<std::exception_ptr> kept(1);
    try {
        descend("");
    } catch (...) {
        kept[0] = std::current_exception();
    }
    try {
        std::rethrow_exception(kept[0]);
    } catch (const Failure &failure) {
        CHECK_STORED(failure.trail[2].data());
        const std::vector<Failure> copies(2, failure);
        CHECK(failure.trail[2] == copies[1].what());
    }
    try {
        std::puts(std::string(40, 'x').substr(41).c_str());
    } catch (const std::out_of_range &error) {
        std::puts(error.what());
    }
}

struct Root {
    virtual ~Root() = default;
};
struct Twice {
    virtual ~Twice() = default;
};
struct Left : virtual Root, Twice {};
struct Right : virtual Root, Twice {};
struct Hidden : virtual Root {};
struct Whole : Left, Right, private Hidden {
    Hidden *hidden() {
        return this;
    }
};
struct Leaf : Whole {};

template <class To, class From> static void printCast(From *from) {
    const auto *to = reinterpret_cast<const char *>(dynamic_cast<To *>(from));
    const void *whole = dynamic_cast<void *>(from);
    std::printf(" %td", to == nullptr ? -1 : to - static_cast<const char *>(whole));
}

template <class From> static void printCasts(From *from) {
    CHECK_STORED(from);
    printCast<Twice>(from);
    printCast<Left>(from);
    printCast<Right>(from);
    printCast<Hidden>(from);
    printCast<Whole>(from);
    printCast<Leaf>(from);
    std::printf(" %s\n", typeid(*from).name());
}

static void casts() {
    const std::unique_ptr<Whole> whole(new Whole);
    const std::unique_ptr<Whole> leaf(new Leaf);
    for (Whole *object : {whole.get(), leaf.get()}) {
        printCasts<Root>(object);
        printCasts<Right>(object);
        printCasts<Twice>(static_cast<Left *>(object));
        printCasts<Twice>(static_cast<Right *>(object));
        printCasts(object->hidden());
    }
}

int main() {
    everyForm<long>();
#ifdef __cpp_aligned_new
    everyForm<Aligned>();
#endif
    exhaustion();
    exceptions();
    casts();
}
