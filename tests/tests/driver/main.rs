//! `ringfort-cc` and `ringfort-c++`, as people and build systems call them.

mod arguments;
mod bad_input;
mod build_systems;
mod docs;
mod stores;
mod support;
mod tree;
