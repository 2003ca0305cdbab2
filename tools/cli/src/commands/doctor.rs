//! `ringfort doctor`.

use std::process::ExitCode;

use anyhow::Result;
use ringfort_base::Pages;
use ringfort_sgx_host::{Cpu, Lack, Machine, Timings, calibrate, survey};
use ringfort_tune::{Costs, Estimate, Finding, Profile, Severity, human};
use serde_json::{Value, json};

use crate::output::{self, Output};
use crate::text::{Page, printable};
use crate::{json, library};

/// With this many, the quartiles and the median are each one round.
const ROUNDS: usize = 9;

/// Say whether this host can use EDMM, and what is missing
///
/// It looks at the CPU, the kernel, the SGX driver and the memory for enclaves (EPC), and needs no
/// privilege. The exit status is 1 if something is missing, or the test enclave fails. It also says
/// whether `ringfort vm` has what it needs, which has no bearing on the status.
#[derive(clap::Args)]
pub struct Doctor {
    /// Also run a small test enclave, and write the costs that it measures as a profile for --costs
    #[arg(long, value_name = "OUT")]
    calibrate: Option<Output>,
    /// Write the facts and findings as JSON; - for standard output
    #[arg(long, value_name = "OUT")]
    json: Option<Output>,
}

impl Doctor {
    pub fn run(self) -> Result<ExitCode> {
        let outputs: Vec<_> = self.calibrate.iter().chain(&self.json).collect();
        output::prepare(&outputs, [])?;
        let machine = survey();
        let mut findings = findings(machine.as_ref());
        let capable = machine.as_ref().filter(|_| findings.is_empty());
        let conclusion = match (capable, &self.calibrate) {
            (None, None) => "This host cannot use EDMM.",
            (None, Some(_)) => "This host cannot use EDMM. No profile was written.",
            (Some(_), None) => "This host can use EDMM. To try it, add --calibrate costs.toml.",
            (Some(machine), Some(output)) => match calibrate(ROUNDS) {
                Ok(rounds) => {
                    output.write(profile(&machine.cpu, &rounds).to_string().as_bytes())?;
                    "This host can use EDMM. The test enclave passed, and measured every cost but \
                     `enclave` and `evict`. Give the profile to --costs."
                }
                Err(failure) => {
                    findings.push(error("test-enclave", format!("{failure}.")));
                    "This host has all that EDMM needs, but the test failed. No profile was written."
                }
            },
        };

        let mut page = Page::default();
        if let Some(machine) = &machine {
            page.verbatim(&table(machine), "");
        }
        page.findings(&findings, "");
        page.paragraph(conclusion);
        let vm = library::riscv().and_then(|installed| Ok(installed.check()?));
        page.paragraph(&match &vm {
            Ok(()) => "`ringfort vm` can run RISC-V enclaves here, with a development key.".into(),
            Err(lack) => format!("`ringfort vm` cannot run RISC-V enclaves: {lack}."),
        });
        output::show(&page.finish(), &outputs)?;
        json::write(self.json.as_ref(), || document(machine.as_ref(), vm.is_ok(), &findings))?;
        Ok(super::verdict(findings.is_empty()))
    }
}

fn findings(machine: Option<&Machine>) -> Vec<Finding> {
    let Some(machine) = machine else {
        return vec![error("no-sgx", "SGX needs Linux on x86-64.".into())];
    };
    machine.lacks().into_iter().map(|Lack { id, message }| error(id, message)).collect()
}

fn error(id: &'static str, message: String) -> Finding {
    Finding { id, severity: Severity::Error, line: None, message }
}

fn table(Machine { cpu, kernel, driver }: &Machine) -> String {
    let sgx = match cpu.sgx {
        None => "no SGX".into(),
        Some(0) => "SGX turned off".into(),
        Some(version) => format!("SGX{version}"),
    };
    format!(
        "CPU     {}{}: {sgx}\nKernel  Linux {}, built {} SGX\nDriver  {}\nEPC     {}",
        cpu.name,
        if cpu.is_virtual { ", virtual" } else { "" },
        kernel.release,
        if kernel.has_sgx { "with" } else { "without" },
        driver.word(),
        if cpu.epc == Pages::ZERO { "none".into() } else { human(cpu.epc) },
    )
}

/// `docs/hardware.md` describes it.
fn document(machine: Option<&Machine>, has_vm: bool, findings: &[Finding]) -> Value {
    let cpu = machine.map(|machine| &machine.cpu);
    json!({
        "edmm": machine.is_some_and(|machine| machine.lacks().is_empty()),
        "cpu": cpu.map(|cpu| &cpu.name),
        "sgx_version": cpu.and_then(|cpu| cpu.sgx).unwrap_or(0),
        "epc_bytes": cpu.map_or(0, |cpu| cpu.epc.bytes()),
        "kernel": machine.map(|machine| &machine.kernel.release),
        "driver": machine.map(|machine| machine.driver.word()),
        "vm": has_vm,
        "findings": findings,
    })
}

/// Each range is that of the middle half of the rounds, so that a disturbed one does not count.
fn profile(cpu: &Cpu, rounds: &[Timings]) -> Profile {
    let range = |cost: fn(&Timings) -> f64| {
        let mut times: Vec<_> = rounds.iter().map(|round| (cost(round) * 1e3).round()).collect();
        times.sort_by(f64::total_cmp);
        let [low, middle, high] = [1, 2, 3].map(|quarter| times[times.len() * quarter / 4] / 1e3);
        Estimate { low, middle, high }
    };
    let costs = Costs {
        eadd: range(|round| round.eadd),
        eaug: range(|round| round.eaug),
        enclu: range(|round| round.enclu),
        modify: range(|round| round.modify),
        eremove: range(|round| round.eremove),
        aex: range(|round| round.aex),
        host_fault: range(|round| round.host_fault),
        crossing: range(|round| round.crossing),
        sweep: range(|round| round.sweep),
        ..Costs::default()
    };
    Profile { name: printable(&cpu.name), costs }
}
