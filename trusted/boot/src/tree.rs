//! Reads and prunes a flattened device tree in place (Devicetree Specification, chapter 5).
//!
//! Nothing moves: what is dropped is overwritten with the token that readers skip.

const MAGIC: usize = 0xd00d_feed;
const BEGIN_NODE: usize = 1;
const END_NODE: usize = 2;
const PROPERTY: usize = 3;
const NOP: u8 = 4;
const END: usize = 9;

const MAX_DEPTH: usize = 8;

/// What a walk meets.
pub enum Item<'a> {
    /// A node of this name. Dropping it drops all that it holds.
    Node(&'a [u8]),
    /// A property's name and value.
    Property(&'a [u8], &'a mut [u8]),
}

/// The bytes are not a device tree whose strings follow its nodes, or it is too deep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the device tree is malformed or too large")]
pub struct Malformed;

/// Shows `keep` each item below the root, with the names of the nodes between the root and it, and
/// drops the item if the answer is false. Gives the size of the tree, which `blob` may exceed.
///
/// # Errors
/// If the tree is malformed. It may then be partly pruned.
pub fn walk(
    blob: &mut [u8],
    mut keep: impl FnMut(&[&[u8]], Item) -> bool,
) -> Result<usize, Malformed> {
    let (size, mut rest, strings) = blocks(blob).ok_or(Malformed)?;
    let mut path = [&[][..]; MAX_DEPTH];
    // The nodes that are open and kept, and those that are open and being dropped.
    let (mut depth, mut dropping) = (0, 0);
    loop {
        let (kind, len) = measure(rest).ok_or(Malformed)?;
        let token;
        (token, rest) = rest.split_at_mut_checked(len.next_multiple_of(4)).ok_or(Malformed)?;
        match kind {
            END => return (depth == 0).then_some(size).ok_or(Malformed),
            BEGIN_NODE => {
                let name = Item::Node(&token[4..len - 1]);
                if dropping == 0 && (depth == 0 || keep(&path[1..depth], name)) {
                    *path.get_mut(depth).ok_or(Malformed)? = &token[4..len - 1];
                    depth += 1;
                    continue;
                }
                dropping += 1;
            }
            END_NODE if dropping > 0 => dropping -= 1,
            END_NODE => {
                depth = depth.checked_sub(1).ok_or(Malformed)?;
                continue;
            }
            PROPERTY if dropping == 0 => {
                let name = word(token, 8).and_then(|at| text(strings.get(at..)?));
                let (name, parents) = name.zip(path.get(1..depth)).ok_or(Malformed)?;
                if keep(parents, Item::Property(name, &mut token[12..len])) {
                    continue;
                }
            }
            _ => {}
        }
        token.as_chunks_mut().0.fill([0, 0, 0, NOP]);
    }
}

/// The tree's size, its structure block, and its strings.
fn blocks(blob: &mut [u8]) -> Option<(usize, &mut [u8], &[u8])> {
    let (size, structure, strings) = (word(blob, 4)?, word(blob, 8)?, word(blob, 12)?);
    (word(blob, 0)? == MAGIC).then_some(())?;
    let (front, strings) = blob.get_mut(..size)?.split_at_mut_checked(strings)?;
    Some((size, front.get_mut(structure..)?, strings))
}

/// The kind of the first token, and its length without padding.
fn measure(tokens: &[u8]) -> Option<(usize, usize)> {
    let kind = word(tokens, 0)?;
    let len = match kind {
        BEGIN_NODE => 4 + text(&tokens[4..])?.len() + 1,
        PROPERTY => 12 + word(tokens, 4)?,
        _ => [END_NODE, NOP.into(), END].contains(&kind).then_some(4)?,
    };
    Some((kind, len))
}

fn word(bytes: &[u8], at: usize) -> Option<usize> {
    u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?).try_into().ok()
}

fn text(bytes: &[u8]) -> Option<&[u8]> {
    core::ffi::CStr::from_bytes_until_nul(bytes).ok().map(core::ffi::CStr::to_bytes)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    /// A node's children, or a property's value. An item named `x...` is to be dropped.
    #[derive(Clone, Debug)]
    enum Model {
        Node(String, Vec<Model>),
        Property(String, Vec<u8>),
    }

    fn models() -> impl Strategy<Value = Vec<Model>> {
        let name = || "[a-cx][a-z@]{0,6}";
        let property = (name(), vec(any::<u8>(), 0..9));
        let property = property.prop_map(|(name, value)| Model::Property(name, value));
        let item = property.prop_recursive(4, 30, 4, move |item| {
            (name(), vec(item, 0..4)).prop_map(|(name, items)| Model::Node(name, items))
        });
        vec(item, 0..5)
    }

    fn words(words: &[usize]) -> Vec<u8> {
        words.iter().flat_map(|&word| u32::try_from(word).unwrap().to_be_bytes()).collect()
    }

    fn tokens(item: &Model, strings: &mut Vec<u8>) -> Vec<u8> {
        let padded = |bytes: &[u8]| [bytes, &[0; 3][..bytes.len().wrapping_neg() % 4]].concat();
        match item {
            Model::Node(name, items) => {
                let inside = items.iter().flat_map(|item| tokens(item, strings)).collect();
                [words(&[1]), padded(format!("{name}\0").as_bytes()), inside, words(&[2])].concat()
            }
            Model::Property(name, value) => {
                let head = words(&[3, value.len(), strings.len()]);
                strings.extend(name.bytes().chain([0]));
                [head, padded(value)].concat()
            }
        }
    }

    fn flatten(items: &[Model]) -> Vec<u8> {
        let mut strings = Vec::new();
        let mut structure = tokens(&Model::Node(String::new(), items.to_vec()), &mut strings);
        structure.extend(words(&[9]));
        let end = 16 + structure.len();
        [words(&[0xd00d_feed, end + strings.len(), 16, end]), structure, strings].concat()
    }

    fn kept_lines(items: &[Model], path: &str) -> Vec<String> {
        let lines = |item: &Model| match item {
            Model::Node(name, _) | Model::Property(name, _) if name.starts_with('x') => Vec::new(),
            Model::Node(name, items) => {
                let path = format!("{path}{name}/");
                [vec![path.clone()], kept_lines(items, &path)].concat()
            }
            Model::Property(name, value) => vec![format!("{path}{name}={value:?}")],
        };
        items.iter().flat_map(lines).collect()
    }

    fn lines(blob: &mut [u8]) -> Result<Vec<String>, Malformed> {
        let mut lines = Vec::new();
        walk(blob, |parents, item| {
            let path = parents.iter().map(|name| name.escape_ascii().to_string() + "/");
            lines.push(
                path.collect::<String>()
                    + &match item {
                        Item::Node(name) => format!("{}/", name.escape_ascii()),
                        Item::Property(name, value) => format!("{}={value:?}", name.escape_ascii()),
                    },
            );
            true
        })?;
        Ok(lines)
    }

    proptest! {
        #[test]
        fn pruning_leaves_exactly_what_was_kept(items in models()) {
            let mut blob = flatten(&items);
            let size = walk(&mut blob, |_, (Item::Node(name) | Item::Property(name, _))| name[0] != b'x');
            prop_assert_eq!(size, Ok(blob.len()));
            prop_assert_eq!(lines(&mut blob), Ok(kept_lines(&items, "")));
        }

        #[test]
        fn a_tree_that_is_cut_short_is_refused(items in models(), cut: prop::sample::Index) {
            let mut blob = flatten(&items);
            let len = cut.index(blob.len());
            prop_assert_eq!(lines(&mut blob[..len]), Err(Malformed));
        }
    }

    #[test]
    fn a_tree_that_is_too_deep_is_refused() {
        let nested =
            |depth| (0..depth).fold(vec![], |items, _| vec![Model::Node("a".into(), items)]);
        assert_eq!(lines(&mut flatten(&nested(7))).map(|lines| lines.len()), Ok(7));
        assert_eq!(lines(&mut flatten(&nested(8))), Err(Malformed));
    }
}
