#include "common.h"

#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

struct Record {
    explicit Record(const std::ostringstream &from) : name(from.str()) {}

    std::string name;
    long count = 0;
    double weight = 0;
};

static void standardStreams() {
    std::vector<std::string> words(3, "this is replaced, unless the read fails");
    std::cin >> words[0];
    std::getline(std::cin, words[1]);
    std::getline(std::cin, words[2]);
    for (const std::string &word : words) {
        CHECK_STORED(word.data());
        std::cout << std::setw(50) << word << '|' << word.c_str() << '\n' << std::flush;
    }
}

static void stringStreams(const std::string &text) {
    std::ostringstream out;
    out << "short " << 1;
    const std::unique_ptr<Record> record(new Record(out));
    CHECK_STORED(record->name.data());
    std::cout << record->name << '\n';

    out.str(text);
    CHECK(out.str() == text);
    std::stringstream in(text + " 42 2.5");
    in >> record->name >> record->count >> record->weight;
    CHECK(record->name == text);
    CHECK_STORED(record->name.data());
    std::cout << record->count << ' ' << record->weight << ' '
              << std::stoi("000000000000000000" + std::to_string(record->count)) << '\n';

    std::istringstream last("the end comes before the end of the line");
    last.exceptions(std::ios::eofbit);
    try {
        std::getline(last, record->name);
    } catch (const std::ios::failure &) {
        std::cout << record->name << '\n';
    }
}

/// Both ways of handing a string over, which are moves from C++20 on.
static void moves(const std::string &text) {
    std::stringstream stream{std::string(text)};
    CHECK(stream.str() == text);
    stream.str(text + "!");
    const std::unique_ptr<std::string> back(new std::string(std::move(stream).str()));
    CHECK(*back == text + "!");
    CHECK_STORED(back->data());
}

static void files(const std::string &text) {
    const std::string name = "a name too long to be inside its string.txt";
    const std::unique_ptr<std::ofstream> out(new std::ofstream(name));
    CHECK_PLAIN(out.get());
    *out << text << '\n';
    out->write(text.data(), static_cast<std::streamsize>(text.size()));
    out->close();

    std::ifstream in;
    in.open(name);
    std::string line;
    CHECK(std::getline(in, line) && line == text);
    std::vector<char> bytes(5000);
    CHECK(in.read(bytes.data(), 5000));
    const std::string rest{std::istreambuf_iterator<char>(in), {}};
    CHECK(std::string(bytes.begin(), bytes.end()) + rest == text);
}

int main() {
    std::string text;
    while (text.size() < 10000) {
        text += std::to_string(below(1000));
    }
    CHECK_STORED(text.data());
    standardStreams();
    stringStreams(text);
    moves(text);
    files(text);
}
