//! The area of each hardware block, beside that of Rocket in the same flow.

use anyhow::Result;
use ringfort_bench::report::{Table, Target};
use ringfort_hw::{Area, Design, cache, engine, rocket, synthesiser, walker};

pub fn run() -> Result<Vec<Target>> {
    let core = rocket::area()?;
    let mut table = Table::new([
        "Block",
        "LUTs",
        "Of Rocket's",
        "Flip-flops",
        "Of Rocket's",
        "Memory LUTs",
        "Block RAMs",
        "DSPs",
    ]);
    let mut row = |name: &str, area: Area| {
        let share = |ours, rockets| format!("{:.1}%", 100.0 * ours as f64 / rockets as f64);
        table.row([
            name.into(),
            area.luts.to_string(),
            share(area.luts, core.luts),
            area.flip_flops.to_string(),
            share(area.flip_flops, core.flip_flops),
            area.memory_luts.to_string(),
            area.block_rams.to_string(),
            area.dsps.to_string(),
        ]);
    };
    row("Rocket", core);

    for (name, design) in [
        ("Walker, plain", walker::design().parameter("Check", "1'b0")),
        ("Walker, with the check", walker::design()),
        ("Cache, plain", cache::design().parameter("Locking", "1'b0")),
        ("Cache, with locking", cache::design()),
        ("Tree engine, whole", engine::design()),
        ("Its AES-128, alone", Design::new("engine", "rf_aes128")),
        ("Its SipHash, alone", Design::new("engine", "rf_siphash")),
    ] {
        row(name, design.synthesise()?);
    }
    println!(
        "Counted: cells of Xilinx's 7 series from {}, before placement. A block RAM is 18 Kib. \
         Penglai adds 0.56 to 0.81% to its LUTs under Vivado, without the tree or its \
         encryption.\n\n{table}",
        synthesiser()?
    );
    Ok(Vec::new())
}
