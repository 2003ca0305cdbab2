// What `ringfort-cc` asks of the pass. The driver has already checked what the user wrote.
#pragma once

#include "llvm.h"

namespace ringfort {

struct Store {
    std::string name;
    std::string symbol;
    std::string options;
    std::string settings;
    bool direct = false;
    uint64_t pageSize = 0;
    /// The store on a private instance of which it is stacked.
    std::optional<std::string> over;
    bool oblivious = false;
    bool fileBacked = false;
    /// The symbol of a user's format of files.
    std::optional<std::string> format;
};

struct FileRule {
    std::string store;
    std::string pattern;
};

struct HeapRule {
    std::string store;
    uint64_t least = 0;
    uint64_t most = 0;
};

/// What goes in which store. It is the same for a whole program.
struct Policy {
    std::vector<Store> stores;
    std::vector<HeapRule> heap;
    std::vector<FileRule> files;
    std::string options;
    bool optionsLocked = false;
    std::vector<std::string> disable;

    bool enables(StringRef optimisation) const {
        return !is_contained(disable, optimisation);
    }
};

/// What an uninstrumented function does with one argument.
enum class Role : uint8_t {
    Ignored,  ///< It never reads through it.
    Shallow,  ///< It reads or writes through it.
    Deep,     ///< It also follows the pointers that it finds there.
    Retained, ///< It goes on using the memory after it returns.
    Plain,    ///< It needs plain memory.
};

/// One side of a flow of pointers.
struct Term {
    enum Kind : uint8_t { Argument, Rest, Result, New, Outside, Wire, Mapped };
    Kind kind = Argument;
    unsigned index = 0;
    /// How many times it is dereferenced.
    unsigned depth = 0;
};

/// What an uninstrumented function does with pointers.
struct Summary {
    std::vector<Role> arguments;
    Role rest = Role::Ignored;
    /// For the runtime, which prepares the arguments by it.
    std::optional<std::vector<uint64_t>> recipe;
    /// A function to call in its place.
    std::string replace;
    bool always = false;
    /// If it allocates: the arguments whose product is the size, or none if that is not known.
    std::optional<std::vector<uint64_t>> size;
    /// Its twin that takes a `va_list`.
    std::string va;
    /// Pairs of where pointers go and where they come from.
    std::vector<std::vector<Term>> flows;
    /// The functions that it calls back, each followed by its arguments.
    std::vector<std::vector<Term>> calls;

    Role role(unsigned argument) const {
        return argument < arguments.size() ? arguments[argument] : rest;
    }
    /// Whether it may map a file.
    bool maps() const {
        return any_of(flows, [](const auto &flow) { return flow[1].kind == Term::Mapped; });
    }
};

enum class Output : uint8_t { Program, Library, Freestanding };
enum class Report : uint8_t { None, Uncovered, All };

struct Request {
    Policy policy;
    Output output = Output::Program;
    bool isStatic = false;
    Report report = Report::Uncovered;
    uint64_t level = 2;
    std::map<std::string, Summary> summaries;
};

/// At compile time: keeps the policy in the object, and makes a link without the pass fail.
Error markObject(Module &module);

/// At link time: reads the request, and removes what `markObject` added.
Expected<Request> takeRequest(Module &module);

} // namespace ringfort
