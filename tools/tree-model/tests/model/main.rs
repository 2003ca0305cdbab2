//! Each model beside a reference that is simple enough to trust.

mod caches;
mod forest;
mod programs;
mod random;
mod reference;
mod replay;
mod trees;
