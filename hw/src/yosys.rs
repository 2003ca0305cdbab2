//! Synthesis, in one flow for our blocks and for any core that they are compared with.
//!
//! The target is Xilinx's 7 series, which Penglai's board has.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use ringfort_tests::cache::{self, Key};

use crate::Design;
use crate::design::{self, Source, run};

/// Fails on a latch, a loop, or a wire with no driver or with two.
const ELABORATE: &str = "proc; flatten; opt_clean; check -assert; \
                         select -assert-none t:$dlatch t:$adlatch t:$dlatchsr t:$sr";

/// Without `-nowidelut`, Yosys spends several times the LUTs to save a little delay.
const MAP: &str = "synth_xilinx -nowidelut -noiopad -noclkbuf; tee -q -o result stat";

/// Yosys only warns of these, but they mean that it has read the source as no simulator would.
const MISREADINGS: &str = "implicitly declared|out of bounds";

/// What a design takes of an FPGA.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Area {
    /// LUTs that serve as logic. Inverters are left out, as a vendor's tool absorbs them.
    pub luts: u64,
    /// LUTs that serve as memory.
    pub memory_luts: u64,
    /// Flip-flops.
    pub flip_flops: u64,
    /// Block RAMs, in halves of 18 Kib.
    pub block_rams: u64,
    /// Multipliers.
    pub dsps: u64,
}

impl Area {
    /// Synthesises the module `top` of Verilog files that are not ours. The result is cached.
    pub fn of(top: &str, sources: &[Source]) -> Result<Self> {
        Self::parse(&yosys(top, &[], sources, MAP)?)
    }

    fn parse(statistics: &str) -> Result<Self> {
        let (_, cells) =
            statistics.split_once("Number of cells:").context("no cells are listed")?;
        let mut area = Self::default();
        for line in cells.lines().skip(1).map(str::trim).take_while(|line| !line.is_empty()) {
            let (cell, count) = line.split_once(' ').context("a cell has no count")?;
            let count = count.trim().parse()?;
            area.add(cell, count).with_context(|| format!("the size of a {cell} is not known"))?;
        }
        Ok(area)
    }

    fn add(&mut self, cell: &str, count: u64) -> Option<()> {
        match cell {
            "LUT1" | "LUT2" | "LUT3" | "LUT4" | "LUT5" | "LUT6" => self.luts += count,
            "SRL16E" | "SRLC32E" | "RAM64X1S" => self.memory_luts += count,
            "RAM64X1D" | "RAM128X1S" => self.memory_luts += 2 * count,
            "RAM32M" | "RAM64M" | "RAM128X1D" | "RAM256X1S" => self.memory_luts += 4 * count,
            "FDRE" | "FDSE" | "FDCE" | "FDPE" => self.flip_flops += count,
            "RAMB18E1" => self.block_rams += count,
            "RAMB36E1" => self.block_rams += 2 * count,
            "DSP48E1" => self.dsps += count,
            "INV" | "CARRY4" | "MUXF7" | "MUXF8" => {}
            _ => return None,
        }
        Some(())
    }
}

impl Design {
    /// Synthesises the design. The result is cached.
    pub fn synthesise(&self) -> Result<Area> {
        Area::parse(&yosys(self.top, &self.parameters, &self.sources()?, MAP)?)
    }

    /// The design as Yosys understands it, in plain Verilog with its parameters applied.
    pub(crate) fn netlist(&self) -> Result<Source> {
        let script = "opt; memory -nomap; opt_clean -purge; write_verilog -noattr result";
        Ok(("netlist.v".into(), yosys(self.top, &self.parameters, &self.sources()?, script)?))
    }
}

/// The name and version of the Yosys in use, since another gives other figures.
pub fn synthesiser() -> Result<String> {
    Ok(run("yosys", &["-V"], Path::new("/"))?.trim().into())
}

/// Elaborates `top`, runs `steps`, and gives the file `result` that they wrote.
fn yosys(
    top: &str,
    parameters: &[(&str, String)],
    sources: &[Source],
    steps: &str,
) -> Result<String> {
    let names: Vec<_> = sources.iter().map(|(name, _)| name.as_str()).collect();
    let mut script = format!("read_verilog -defer -sv {};", names.join(" "));
    write!(script, " hierarchy -check -top {top}")?;
    for (name, value) in parameters {
        write!(script, " -chparam {name} {value}")?;
    }
    write!(script, "; rename -top {top}; {ELABORATE}; {steps}")?;

    let key = Key::default().with((synthesiser()?, &script, MISREADINGS, sources));
    let folder = cache::get_or_build(&format!("yosys/{top}"), &key, |folder| {
        let scratch = tempfile::tempdir()?;
        design::write(sources, scratch.path())?;
        run("yosys", &["-q", "-e", MISREADINGS, "-p", &script], scratch.path())?;
        Ok(fs::copy(scratch.path().join("result"), folder.join("result")).map(drop)?)
    })?;
    Ok(fs::read_to_string(folder.join("result"))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn area(cells: &str) -> Result<Area> {
        Area::parse(&format!("  Number of cells:  21\n{cells}\n\n  Other text"))
    }

    #[test]
    fn cells_count_by_their_size_and_an_unknown_one_is_an_error() {
        let cells = "  LUT2  1\n  LUT6  2\n  INV  9\n  RAM64M  1\n  FDCE  5\n  RAMB36E1  3";
        let expected = Area { luts: 3, memory_luts: 4, flip_flops: 5, block_rams: 6, dsps: 0 };
        assert_eq!(area(cells).unwrap(), expected);
        assert!(area("  LDCE  1").is_err());
    }
}
