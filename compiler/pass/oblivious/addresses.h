// Addresses in an ORAM. Which store a pointer is in is public, and its offset is secret.
//
// A sum can carry into the tag, so a test of the tag of `base + index` depends on the index. Every
// such test is therefore made on bits that come from the base alone.
#pragma once

#include "analysis/points_to.h"

namespace ringfort {

/// The pointer from which `pointer` was reached by adding offsets.
Value *anchorOf(Value *pointer);

/// A number that is equal for anchors in the same store.
Value *storeOf(Builder &builder, const Program &program, Value *anchor);
/// Whether that store is one of `places`.
Value *isAmong(Builder &builder, Value *store, Places places);

/// Whether an ORAM with blocks of `block` bytes saves an access on `size` bytes that are aligned,
/// and so shows whether they are. The pass avoids such a size if the program did not choose it.
Value *showsAlignment(Builder &builder, Value *size, Value *block);

/// Gives each address that may be in an ORAM the top bits of its anchor.
void pinAddresses(Function &function, Program &program, PointsTo &pointsTo);

} // namespace ringfort
