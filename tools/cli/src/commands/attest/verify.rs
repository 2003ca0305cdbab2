//! `ringfort attest verify`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ringfort_attest::{
    Accept, Error, Expected, Format, Header, Identity, Measurement, Protections, PublicKey, Report,
    Role, development,
};
use ringfort_tune::{Finding, Severity};
use ringfort_vm::Isolation;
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
/// Unless told otherwise, it expects the virtual machine's development key, and exactly the runtime
/// and one of the monitors that are installed. The exit status is 1 if the report fails a check, and
/// 2 if the file is not a report.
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
    /// Expect only the installed monitor of this mode, gpt or gstage [default: either]
    #[arg(long, value_name = "MODE", conflicts_with = "monitor")]
    isolation: Option<Isolation>,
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
    /// Protections that its hardware must have, separated by commas [default: none]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = protection())]
    require: Vec<Protections>,
}

fn protection() -> impl TypedValueParser<Value = Protections> {
    let names = PROTECTIONS.iter().map(|&(_, name)| name).chain(["all"]);
    PossibleValuesParser::new(names).map(|given| {
        let known = PROTECTIONS.iter().find(|&&(_, name)| name == given);
        known.map_or(Protections::all(), |&(flag, _)| flag)
    })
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
        let bytes = input::raw_or_hex(&self.report)?;
        let expected = self.expected(&bytes)?;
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
        let required: Protections = self.machine.require.iter().copied().collect();
        let missing = protections(required.difference(report.protections)).join(", ");
        if !missing.is_empty() {
            return self.fail("missing-protection", &format!("the hardware lacks {missing}"));
        }

        let isolation = isolation_of(report.monitor)?;
        let (findings, mut page) = (findings(&report, &expected), Page::default());
        page.paragraph(&format!("{} verifies.", input_name(&self.report)));
        page.verbatim(&table(&report, &expected, isolation), "");
        page.findings(&findings, "");
        output::show(&page.finish(), &outputs)?;
        json::write(self.json.as_ref(), || document(&report, &expected, isolation, &findings))?;
        Ok(ExitCode::SUCCESS)
    }

    /// Either installed monitor will do, unless one is named.
    fn expected(&self, report: &[u8]) -> Result<Expected> {
        let program = match &self.program {
            Some(path) => input::program(path)?.0.measure(),
            None => Measurement(self.measurement.context("no program is named")?),
        };
        let it = &self.machine;
        let monitor = |isolation| {
            accept(Role::Monitor, isolation, it.monitor, it.monitor_signer, it.monitor_version)
        };
        let usual = it.isolation.unwrap_or_default();
        let mut expected = Expected {
            device: it.device.map_or_else(|| development::device().public_key(), PublicKey),
            monitor: monitor(usual)?,
            runtime: accept(
                Role::Runtime,
                usual,
                it.runtime,
                it.runtime_signer,
                it.runtime_version,
            )?,
            program,
            nonce: self.nonce,
        };
        let is_other =
            Report::verify(report, &expected).err() == Some(Error::Measurement(Role::Monitor));
        if is_other
            && it.isolation.is_none()
            && installed(Role::Monitor, Isolation::Gstage)?.is_some()
        {
            expected.monitor = monitor(Isolation::Gstage)?;
        }
        Ok(expected)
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
    isolation: Isolation,
    code: Option<Code>,
    signer: Option<[u8; 32]>,
    oldest: Option<u8>,
) -> Result<Accept> {
    let usual = match (installed(role, isolation)?, code) {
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

/// Each mode has a monitor of its own, so its measurement says which ran, if it is installed here.
fn isolation_of(monitor: Identity) -> Result<Option<Isolation>> {
    for isolation in Isolation::ALL {
        let known = installed(Role::Monitor, isolation)?;
        if known.is_some_and(|it| it.measurement == monitor.measurement) {
            return Ok(Some(isolation));
        }
    }
    Ok(None)
}

fn installed(role: Role, isolation: Isolation) -> Result<Option<Identity>> {
    let path = library::riscv().ok().map(|installed| match role {
        Role::Monitor => installed.with(isolation).machine().firmware.monitor,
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

fn table(report: &Report, expected: &Expected, isolation: Option<Isolation>) -> String {
    let release = |it: Identity| {
        let [code, signer] = [it.measurement.0, it.signer.0].map(hex::encode);
        format!("{code}\n         security version {}, signed by\n         {signer}", it.version)
    };
    let present = protections(report.protections).join(", ");
    let rows = [
        ("Program", hex::encode(report.enclave.program.0)),
        ("Data", report.data.map_or("none: the host asked for the report".into(), hex::encode)),
        ("Owner", report.enclave.owner.map_or("none".into(), |key| hex::encode(key.0))),
        ("Runtime", release(report.enclave.runtime)),
        ("Monitor", release(report.monitor)),
        (
            "Mode",
            isolation.map_or("unknown: that monitor is not installed", Isolation::name).into(),
        ),
        ("Device", hex::encode(expected.device.0)),
        ("Hardware", if present.is_empty() { "no protection".into() } else { present }),
    ];
    rows.map(|(name, value)| format!("{name:9}{value}")).join("\n")
}

/// `docs/commands.md` describes it.
fn document(
    report: &Report,
    expected: &Expected,
    isolation: Option<Isolation>,
    findings: &[Finding],
) -> Value {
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
        "isolation": isolation.map(Isolation::name),
        "device": hex::encode(expected.device.0),
        "protections": protections(report.protections),
        "findings": findings,
    })
}
