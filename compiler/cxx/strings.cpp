// Where the streams write to a std::string, or take over its buffer. The library works on a string
// of its own in plain memory, and the program's is copied to or from that.
#include "stand_in.h"

#include <istream>
#include <string>

using std::istream;
using std::string;
using Mode = std::ios_base::openmode;

/// The library's own instance, which allocates plain memory. Nothing in this file may instantiate
/// this member, or the name would be that instance's.
string &insertPlain(string &to, std::size_t at, const char *text, std::size_t size) __asm__(
    "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6insertEmPKcm");

namespace {

/// The copy starts equal and is always copied back, since a read that fails leaves the string
/// alone, and one that throws may have filled it.
template <class Read> [[gnu::always_inline]] inline void readInto(string &text, Read read) {
    string plain;
    insertPlain(plain, 0, text.data(), text.size());
    try {
        read(plain);
    } catch (...) {
        text = plain;
        throw;
    }
    text = plain;
}

} // namespace

#define GETLINE                                                                                    \
    "_ZSt7getlineIcSt11char_traitsIcESaIcEERSt13basic_istreamIT_T0_ES7_"                           \
    "RNSt7__cxx1112basic_stringIS4_S5_T1_EE"

STAND_IN(GETLINE "S4_", istream &, readLine, istream &in, string &line, char end) {
    readInto(line,
             [&](string &plain) __attribute__((always_inline)) { std::getline(in, plain, end); });
    return in;
}

STAND_IN(GETLINE, istream &, readLine, istream &in, string &line) {
    return std::getline(in, line, in.widen('\n'));
}

STAND_IN("_ZStrsIcSt11char_traitsIcESaIcEERSt13basic_istreamIT_T0_ES7_"
         "RNSt7__cxx1112basic_stringIS4_S5_T1_EE",
         istream &, readWord, istream &in, string &word) {
    readInto(word, [&](string &plain) __attribute__((always_inline)) { in >> plain; });
    return in;
}

// The four string streams differ only in their names, so these take any as `void *`.

#define MEMBER(qualifiers, type, member)                                                           \
    "_ZN" qualifiers "St7__cxx11" type "IcSt11char_traitsIcESaIcEE" member
#define STRING "NS_12basic_stringIcS2_S3_EE"
#define MODE "St13_Ios_Openmode"

/// `str()`. A short string points into itself, so the result cannot be copied as bytes.
#define GETTER(name, qualifiers, type)                                                             \
    string name##Plain(void *) __asm__(MEMBER(qualifiers, type, "3strEv"));                        \
    STAND_IN(MEMBER(qualifiers, type, "3strEv"), string, name, void *stream) {                     \
        const string plain = name##Plain(stream);                                                  \
        return {plain.data(), plain.size()};                                                       \
    }

/// What would move from a string copies it, and then empties it.
#define STRING_STREAM(space, type)                                                                 \
    namespace space {                                                                              \
    GETTER(get, "K", type)                                                                         \
    GETTER(getFromLvalue, "KR", type)                                                              \
    GETTER(getFromRvalue, "O", type)                                                               \
    void setCopy(void *, const string &) __asm__(MEMBER("", type, "3strERK" STRING));              \
    STAND_IN(MEMBER("", type, "3strEO" STRING), void, set, void *stream, string &text) {           \
        setCopy(stream, text);                                                                     \
        text.clear();                                                                              \
    }                                                                                              \
    void makeCopy(void *, const string &, Mode) __asm__(MEMBER("", type, "C1ERK" STRING MODE));    \
    STAND_IN(MEMBER("", type, "C1EO" STRING MODE), void, make, void *stream, string &text,         \
             Mode mode) {                                                                          \
        makeCopy(stream, text, mode);                                                              \
        text.clear();                                                                              \
    }                                                                                              \
    }

STRING_STREAM(buffer, "15basic_stringbuf")
STRING_STREAM(input, "19basic_istringstream")
STRING_STREAM(output, "19basic_ostringstream")
STRING_STREAM(both, "18basic_stringstream")
