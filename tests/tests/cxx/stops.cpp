// Each argument names a way to end with a message.
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>

/// Not instrumented.
int last(const std::string &text);

struct Failure : std::exception {
    std::string text = "a text too long to be inside its string";

    const char *what() const noexcept override {
        return text.c_str();
    }
};

// NOLINTNEXTLINE(bugprone-exception-escape): that is one of the ways.
int main(int, char **arguments) {
    const std::string way = arguments[1];
    if (way == "string") {
        std::cout << last(Failure().text);
    } else if (way == "virtual") {
        const std::unique_ptr<std::exception> error(new std::runtime_error(way));
        std::cout << error->what();
    } else if (way == "uncaught") {
        throw Failure();
    }
}
