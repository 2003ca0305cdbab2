//! A value for each page of an enclave, quick both for one page and for a gigabyte of equal ones.

use ringfort_base::{Page, PageRange, Pages};

const CHUNK: u64 = 2048;

/// An operation on a range ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stopped<E> {
    /// The pages, from the start, that it finished.
    pub done: Pages,
    /// What was wrong with the next.
    pub cause: E,
}

#[derive(Clone)]
enum Chunk<T> {
    Uniform(T),
    Mixed(Box<[T; CHUNK as usize]>),
}

pub(crate) struct Table<T> {
    base: Page,
    chunks: Vec<Chunk<T>>,
}

impl<T: Copy + Default + Eq> Table<T> {
    pub fn new(span: PageRange) -> Self {
        let chunks = span.len().0.div_ceil(CHUNK) as usize;
        Self { base: span.start(), chunks: vec![Chunk::Uniform(T::default()); chunks] }
    }

    /// The chunk where `range` starts, and the part of `range` in that chunk as indices.
    fn locate(&self, range: PageRange) -> (usize, std::ops::Range<usize>) {
        let offset = (range.start() - self.base).0;
        let start = offset % CHUNK;
        ((offset / CHUNK) as usize, start as usize..CHUNK.min(start + range.len().0) as usize)
    }

    /// Some pages at the start of `range`, which is not empty, that share a value.
    pub fn first_run(&self, range: PageRange) -> (PageRange, T) {
        let (chunk, part) = self.locate(range);
        let (len, value) = match &self.chunks[chunk] {
            Chunk::Uniform(value) => (part.len(), *value),
            Chunk::Mixed(values) => (equal_prefix(&values[part.clone()]), values[part.start]),
        };
        (range.first(Pages(len as u64)), value)
    }

    pub fn get(&self, page: Page) -> T {
        self.first_run(PageRange::single(page)).1
    }

    pub fn fill(&mut self, mut range: PageRange, value: T) {
        while !range.is_empty() {
            let (chunk, part) = self.locate(range);
            range = range.from_page(range.start() + Pages(part.len() as u64));
            let chunk = &mut self.chunks[chunk];
            match chunk {
                _ if part.len() as u64 == CHUNK => *chunk = Chunk::Uniform(value),
                Chunk::Mixed(values) => {
                    values[part.clone()].fill(value);
                    // A sweep that has reached the end may have left nothing worth storing.
                    if part.end == values.len() && equal_prefix(&**values) == values.len() {
                        *chunk = Chunk::Uniform(value);
                    }
                }
                Chunk::Uniform(old) if *old == value => {}
                Chunk::Uniform(old) => {
                    let mut values = Box::new([*old; CHUNK as usize]);
                    values[part].fill(value);
                    *chunk = Chunk::Mixed(values);
                }
            }
        }
    }

    /// Applies `rule` to each page of `range`, from the lowest, until it refuses one.
    pub fn update<E>(
        &mut self,
        range: PageRange,
        rule: impl Fn(T) -> Result<T, E>,
    ) -> Result<(), Stopped<E>> {
        let mut rest = range;
        while !rest.is_empty() {
            let (run, old) = self.first_run(rest);
            let done = run.start() - range.start();
            let new = rule(old).map_err(|cause| Stopped { done, cause })?;
            if new != old {
                self.fill(run, new);
            }
            rest = rest.from_page(run.end());
        }
        Ok(())
    }
}

/// The number of values equal to the first. Whole blocks are compared without an early exit, so
/// that the comparison vectorises.
#[allow(clippy::needless_bitwise_bool, reason = "`&&` is an early exit")]
fn equal_prefix<T: Copy + Eq>(values: &[T]) -> usize {
    const BLOCK: usize = 32;
    let first = values[0];
    let all_equal = |block: &&[T; BLOCK]| block.iter().fold(true, |all, v| all & (*v == first));
    let blocks = values.as_chunks().0.iter().take_while(all_equal).count() * BLOCK;
    blocks + values[blocks..].iter().take_while(|value| **value == first).count()
}
