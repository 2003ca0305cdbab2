//! The trailer that binds a program to a storage server. Linux ignores it, and the loader moves it
//! into the manifest, where it is measured.

use ringfort_requests::storage::Binding;

use crate::NotAProgram;

const MAGIC: &[u8] = b"RFORTBND";
const FORMAT: u64 = 1;
/// The binding's words and the format, which come before the magic.
type Words = [[u8; 8]; Binding::WORDS + 1];

/// A file without its trailer, and the binding in that.
pub fn split(file: &[u8]) -> Result<(&[u8], Option<Binding>), NotAProgram> {
    let Some(rest) = file.strip_suffix(MAGIC) else { return Ok((file, None)) };
    let (program, trailer) =
        rest.split_last_chunk::<{ size_of::<Words>() }>().ok_or(NotAProgram::Truncated)?;
    let [words @ .., format]: [u64; Binding::WORDS + 1] =
        std::array::from_fn(|index| u64::from_le_bytes(trailer.as_chunks().0[index]));
    let binding = Binding::from_words(&words).filter(|_| format == FORMAT);
    Ok((program, Some(binding.ok_or(NotAProgram::UnknownBinding)?)))
}

/// A program's file with this binding, in place of any that it had.
///
/// # Errors
///
/// If it ends in a trailer that cannot be read.
pub fn bind(file: &[u8], binding: Binding) -> Result<Vec<u8>, NotAProgram> {
    let words = binding.to_words().map(u64::to_le_bytes);
    Ok([split(file)?.0, words.as_flattened(), &FORMAT.to_le_bytes(), MAGIC].concat())
}
