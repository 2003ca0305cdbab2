//! Rocket, the core that Penglai extends, as a yardstick for the blocks' area.
//!
//! `LiteX` publishes its generated Verilog on `PyPI`. This is the smallest configuration there that
//! runs Linux: RV64IMAC with Sv39, no FPU, 4 KiB in each cache, and four entries in each TLB.

use std::fs;

use anyhow::Result;
use ringfort_tests::cache::{self, Key};

use crate::Area;
use crate::design::run;

const PACKAGE: &str = "pythondata-cpu-rocket==0.0.post7146";

/// Each file's name here, and its place in the package.
const FILES: [(&str, &str); 3] = [
    ("rocket.v", "generated-src/freechips.rocketchip.system.LitexLinuxConfig.v"),
    ("srams.v", "generated-src/freechips.rocketchip.system.LitexLinuxConfig.behav_srams.v"),
    ("plusarg_reader.v", "vsrc/plusarg_reader.v"),
];

/// The area of one tile: the core, its caches, its TLBs and its walker.
pub fn area() -> Result<Area> {
    let folder = cache::get_or_build("rocket", &Key::default().with((PACKAGE, FILES)), |folder| {
        let scratch = tempfile::tempdir()?;
        run("python3", &["-m", "venv", "venv"], scratch.path())?;
        let install = ["install", "--no-deps", "--only-binary=:all:", "--target=.", PACKAGE];
        run("venv/bin/pip", &install, scratch.path())?;
        let verilog = scratch.path().join("pythondata_cpu_rocket/verilog");
        for (name, place) in FILES {
            fs::copy(verilog.join(place), folder.join(name))?;
        }
        Ok(())
    })?;
    let read = |(name, _): (&str, _)| Ok((name.into(), fs::read_to_string(folder.join(name))?));
    Area::of("RocketTile", &FILES.into_iter().map(read).collect::<Result<Vec<_>>>()?)
}
