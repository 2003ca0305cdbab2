//! `ringfort attest verify`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use ringfort_attest::{
    Accept, Error, Expected, Format, Header, Identity, Measurement, Protections, PublicKey, Report,
    Role, development,
};
use ringfort_tune::{Finding, Severity};
use serde_json::{Value, json};

use crate::input::{self, input_name};
use crate::options::hex32;
use crate::output::{self, Output};
use crate::text::{self, Page};
use crate::{json, library};

const PROTECTIONS: [(Protections, &str); 4] = [
    (Protections::MEMORY_ENCRYPTION, "memory-encryption"),
    (Protections::MEMORY_INTEGRITY, "memory-integrity"),
    (Protections::WALKER_CHECK, "walker-check"),
    (Protections::CACHE_LOCKING, "cache-locking"),
];

/// Check that a report is true, fresh, and of the expected program
///
/// Unless told otherwise, it expects the virtual machine's development key, and exactly the monitor
/// and the runtime that are installed. The exit status is 1 if the report fails a check, and 2 if
/// the file is not a report.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
pub struct Verify {
    /// The report, raw or in hexadecimal; - for standard input
    report: PathBuf,
    /// The program that must be in the enclave
    #[arg(long, value_name = "PROGRAM", group = "subject")]
    program: Option<PathBuf>,
    /// Or its measurement, from `ringfort attest measure`
    #[arg(long, value_name = "HEX", value_parser = hex32, group = "subject")]
    measurement: Option<[u8; 32]>,
    /// The 32 random bytes that you chose for this report
    #[arg(long, value_name = "HEX", value_parser = hex32)]
    nonce: [u8; 32],
    /// The 32 bytes that the enclave itself must have put in it [default: any, or none]
    #[arg(long, value_name = "HEX", value_parser = hex32)]
    data: Option<[u8; 32]>,
    /// The public key that must have signed the program's manifest [default: any, or none]
    #[arg(long, value_name = "HEX", value_parser = hex32)]
    owner: Option<[u8; 32]>,
    /// Write what the report says as JSON; - for standard output
    #[arg(long, value_name = "OUT")]
    json: Option<Output>,
    #[command(flatten)]
    machine: Machine,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The machine")]
struct Machine {
    /// Its public key [default: the development key]
    #[arg(long, value_name = "HEX", value_parser = hex32)]
    device: Option<[u8; 32]>,
    /// The monitor's measurement, or `any`
    #[arg(long, value_name = "HEX", value_parser = code)]
    monitor: Option<Code>,
    /// The public key of its signer
    #[arg(long, value_name = "HEX", value_parser = hex32)]
    monitor_signer: Option<[u8; 32]>,
    /// Its lowest security version
    #[arg(long, value_name = "N")]
    monitor_version: Option<u8>,
    /// The runtime's measurement, or `any`
    #[arg(long, value_name = "HEX", value_parser = code)]
    runtime: Option<Code>,
    /// The public key of its signer
    #[arg(long, value_name = "HEX", value_parser = hex32)]
    runtime_signer: Option<[u8; 32]>,
    /// Its lowest security version
    #[arg(long, value_name = "N")]
    runtime_version: Option<u8>,
}

/// A measurement, or `None` for any.
#[derive(Clone, Copy)]
struct Code(Option<Measurement>);

fn code(text: &str) -> Result<Code> {
    Ok(Code((text != "any").then(|| hex32(text)).transpose()?.map(Measurement)))
}

impl Verify {
    pub fn run(self) -> Result<ExitCode> {
        let outputs: Vec<_> = self.json.iter().collect();
        output::prepare(&outputs, [&self.report].into_iter().chain(&self.program))?;
        let (bytes, expected) = (input::record(&self.report)?, self.expected()?);
        let report = match Report::verify(&bytes, &expected) {
            Err(error @ (Error::Magic(Format::Report) | Error::Unsupported(Format::Report, _))) => {
                return Err(error).context(input_name(&self.report));
            }
            Err(error) => return self.fail(problem(error), &error.to_string()),
            Ok(report) if self.data.is_some() && report.data != self.data => {
                return self.fail("wrong-data", "the enclave did not put that data in the report");
            }
            Ok(report)
                if self.owner.is_some() && report.enclave.owner != self.owner.map(PublicKey) =>
            {
                return self.fail("wrong-owner", "that owner did not sign the program's manifest");
            }
            Ok(report) => report,
        };

        let (findings, mut page) = (findings(&report, &expected), Page::default());
        page.paragraph(&format!("{} verifies.", input_name(&self.report)));
        page.verbatim(&table(&report, &expected), "");
        page.findings(&findings, "");
        output::show(&page.finish(), &outputs)?;
        json::write(self.json.as_ref(), || document(&report, &expected, &findings))?;
        Ok(ExitCode::SUCCESS)
    }

    fn expected(&self) -> Result<Expected> {
        let program = match &self.program {
            Some(path) => input::program(path)?.0.measure(),
            None => Measurement(self.measurement.context("no program is named")?),
        };
        let it = &self.machine;
        Ok(Expected {
            device: it.device.map_or_else(|| development::device().public_key(), PublicKey),
            monitor: accept(Role::Monitor, it.monitor, it.monitor_signer, it.monitor_version)?,
            runtime: accept(Role::Runtime, it.runtime, it.runtime_signer, it.runtime_version)?,
            program,
            nonce: self.nonce,
        })
    }

    fn fail(&self, id: &'static str, cause: &str) -> Result<ExitCode> {
        let message = format!("{} does not verify: {cause}", input_name(&self.report));
        text::say_error(&message);
        let finding = Finding { id, severity: Severity::Error, line: None, message };
        json::write(self.json.as_ref(), || json!({ "verified": false, "findings": [finding] }))?;
        Ok(ExitCode::FAILURE)
    }
}

/// What is not given comes from the installed image. Without one, the code must be given.
fn accept(
    role: Role,
    code: Option<Code>,
    signer: Option<[u8; 32]>,
    oldest: Option<u8>,
) -> Result<Accept> {
    let usual = match (installed(role)?, code) {
        (Some(release), _) => Accept::exactly(release),
        (None, Some(_)) => {
            Accept { signer: development::RELEASE_KEY, oldest: 0, measurement: None }
        }
        (None, None) => {
            bail!("no {role} is installed to compare with; give --{role} a measurement, or `any`")
        }
    };
    Ok(Accept {
        signer: signer.map_or(usual.signer, PublicKey),
        oldest: oldest.unwrap_or(usual.oldest),
        measurement: code.map_or(usual.measurement, |code| code.0),
    })
}

fn installed(role: Role) -> Result<Option<Identity>> {
    let path = library::riscv().ok().map(|installed| match role {
        Role::Monitor => installed.machine().firmware.monitor,
        Role::Runtime => installed.runtime(),
    });
    let Some(path) = path.filter(|path| path.exists()) else { return Ok(None) };
    let image =
        std::fs::read(&path).with_context(|| format!("cannot read {}", input::name(&path)))?;
    Ok(Some(Header::verify(&image, role).with_context(|| input::name(&path))?.claim()))
}

const fn problem(error: Error) -> &'static str {
    match error {
        Error::Program => "wrong-program",
        Error::Nonce => "wrong-nonce",
        Error::Device => "wrong-device",
        Error::Signer(role) | Error::Measurement(role) | Error::Outdated { role, .. } => match role
        {
            Role::Monitor => "wrong-monitor",
            Role::Runtime => "wrong-runtime",
        },
        _ => "report-altered",
    }
}

fn protections(among: Protections) -> Vec<&'static str> {
    PROTECTIONS.iter().filter(|(flag, _)| among.contains(*flag)).map(|&(_, name)| name).collect()
}

fn findings(report: &Report, expected: &Expected) -> Vec<Finding> {
    let signers = [report.monitor.signer, report.enclave.runtime.signer];
    let is_public = |key| [development::RELEASE_KEY, development::TEST_KEY].contains(&key);
    let exposed = if expected.device == development::device().public_key() {
        Some("The device key")
    } else {
        signers.into_iter().any(is_public).then_some("A signer's key")
    };
    let exposed = exposed.map(|key| {
        let message =
            format!("{key} is a public development key, so anyone could have made this report.");
        Finding { id: "development-key", severity: Severity::Warning, line: None, message }
    });
    let unowned = (report.enclave.owner == Some(development::owner().public_key())).then(|| {
        let message = "The owner's key is a public development key, so anyone could have signed the manifest.".into();
        Finding { id: "development-owner", severity: Severity::Warning, line: None, message }
    });
    let absent = protections(!report.protections);
    let absent = (!absent.is_empty()).then(|| {
        let message = format!("The hardware lacks these protections: {}.", absent.join(", "));
        Finding { id: "protections-absent", severity: Severity::Note, line: None, message }
    });
    exposed.into_iter().chain(unowned).chain(absent).collect()
}

fn table(report: &Report, expected: &Expected) -> String {
    let release = |it: Identity| {
        let [code, signer] = [it.measurement.0, it.signer.0].map(hex::encode);
        format!("{code}\n         security version {}, signed by\n         {signer}", it.version)
    };
    let rows = [
        ("Program", hex::encode(report.enclave.program.0)),
        ("Data", report.data.map_or("none: the host asked for the report".into(), hex::encode)),
        ("Owner", report.enclave.owner.map_or("none".into(), |key| hex::encode(key.0))),
        ("Runtime", release(report.enclave.runtime)),
        ("Monitor", release(report.monitor)),
        ("Device", hex::encode(expected.device.0)),
    ];
    rows.map(|(name, value)| format!("{name:9}{value}")).join("\n")
}

/// `docs/commands.md` describes it.
fn document(report: &Report, expected: &Expected, findings: &[Finding]) -> Value {
    let release = |it: Identity| {
        let [measurement, signer] = [it.measurement.0, it.signer.0].map(hex::encode);
        json!({ "measurement": measurement, "signer": signer, "version": it.version })
    };
    json!({
        "verified": true,
        "program": hex::encode(report.enclave.program.0),
        "data": report.data.map(hex::encode),
        "owner": report.enclave.owner.map(|key| hex::encode(key.0)),
        "runtime": release(report.enclave.runtime),
        "monitor": release(report.monitor),
        "device": hex::encode(expected.device.0),
        "protections": protections(report.protections),
        "findings": findings,
    })
}
