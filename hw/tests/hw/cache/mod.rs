//! The cache with way locking.

mod attacks;
mod isolation;
mod random;
