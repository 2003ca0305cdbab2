//! No bytes panic the loader, and whatever it accepts is rising pages that its manifest describes.

#![no_main]

use ringfort_image::Program;
use ringfort_requests::Manifest;
use ringfort_requests::layout::MANIFEST;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(program) = Program::parse(file) else { return };
    let mut pages: Vec<_> = program.pages().collect();
    let last = pages.pop().unwrap();
    assert_eq!(last.address, MANIFEST);

    let words = std::array::from_fn(|index| u64::from_le_bytes(last.contents.as_chunks().0[index]));
    let manifest = Manifest::from_words(&words).unwrap();
    let described = manifest.segments().iter().flat_map(|segment| {
        segment.pages.first(segment.loaded).pages().map(|page| (page.address(), segment.perm))
    });
    assert!(described.eq(pages.iter().map(|page| (page.address, page.perm))));
});
