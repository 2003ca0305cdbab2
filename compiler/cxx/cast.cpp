// dynamic_cast, for an object in a store. It follows [expr.dynamic.cast], over the descriptions of
// classes that the Itanium C++ ABI defines.
#include "stand_in.h"

#include <cstddef>
#include <cxxabi.h>
#include <span>
#include <typeinfo>

namespace {

using Class = abi::__class_type_info;

/// The entry of an object's virtual table that lies `offset` bytes from where the object points.
template <class Entry> Entry tableEntry(const char *object, std::ptrdiff_t offset) {
    const char *table = *reinterpret_cast<const char *const *>(object);
    return *reinterpret_cast<const Entry *>(table + offset);
}

/// An object, or one of its bases.
struct Part {
    const Class *type;
    const char *address;

    /// Calls `visit(part, isPublic)` for this and for each base, once for each path to it.
    template <class Visit> void walk(const Visit &visit, bool isPublic = true) const {
        visit(*this, isPublic);
        if (typeid(*type) == typeid(abi::__si_class_type_info)) {
            const auto *single = static_cast<const abi::__si_class_type_info *>(type);
            Part{single->__base_type, address}.walk(visit, isPublic);
        } else if (typeid(*type) == typeid(abi::__vmi_class_type_info)) {
            const auto *many = static_cast<const abi::__vmi_class_type_info *>(type);
            for (const auto &base : std::span(&many->__base_info[0], many->__base_count)) {
                const std::ptrdiff_t offset =
                    base.__is_virtual_p() ? tableEntry<std::ptrdiff_t>(address, base.__offset())
                                          : base.__offset();
                Part{base.__base_type, address + offset}.walk(visit,
                                                              isPublic && base.__is_public_p());
            }
        }
    }

    /// Whether `wanted` is this or a public base.
    bool reveals(Part wanted) const {
        bool found = false;
        walk([&](Part part, bool isPublic) {
            found |= isPublic && part.address == wanted.address && *part.type == *wanted.type;
        });
        return found;
    }

    /// The address of the one part of type `wanted` that `fits`. Null if there are more, or none.
    template <class Fits> const char *only(const Class *wanted, const Fits &fits) const {
        const char *found = nullptr;
        bool isAmbiguous = false;
        walk([&](Part part, bool) {
            if (*part.type == *wanted && fits(part)) {
                isAmbiguous |= found != nullptr && found != part.address;
                found = part.address;
            }
        });
        return isAmbiguous ? nullptr : found;
    }
};

Part wholeOf(const char *object) {
    constexpr std::ptrdiff_t word = sizeof(void *);
    return {tableEntry<const Class *>(object, -word),
            object + tableEntry<std::ptrdiff_t>(object, -2 * word)};
}

} // namespace

STAND_IN("__dynamic_cast", const void *, cast, const char *object, const Class *from,
         const Class *to, std::ptrdiff_t hint) {
    if (!ringfort::inStore(object)) {
        return abi::__dynamic_cast(object, from, to, hint);
    }
    const Part source{from, object};
    const Part whole = wholeOf(object);
    // While a base is being constructed it counts as the whole, for its own parts only.
    if (wholeOf(whole.address).type != whole.type) {
        return nullptr;
    }
    if (const char *derived = whole.only(to, [&](Part part) { return part.reveals(source); })) {
        return derived;
    }
    const char *sibling = whole.only(to, [](Part) { return true; });
    return whole.reveals(source) && whole.reveals({to, sibling}) ? sibling : nullptr;
}
