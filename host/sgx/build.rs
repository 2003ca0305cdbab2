//! Compiles the hook's way to add a batch, so that calibration times the code that ships.

use std::env;

fn main() {
    for input in ["hook/populate.c", "../../include/ringfort/mm_host.h"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let is = |key, value| env::var(key).is_ok_and(|target| target == value);
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ARCH", "x86_64") {
        let mut build = cc::Build::new();
        build.file("hook/populate.c").include("../../include").define("_GNU_SOURCE", None);
        build.compile("populate");
    }
}
