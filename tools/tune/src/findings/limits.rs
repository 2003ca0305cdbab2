//! Whether a config's limits are enough for a program.

use ringfort_base::Pages;
use ringfort_config::{Limits, Quantity, Runtime, Variant};

use super::{Finding, Severity, human};
use crate::Program;
use crate::stock::{self, Draws, Fit, Margin, Plans};

/// An id, a severity, and what is wrong with a key: words that follow its name.
type Fault = (&'static str, Severity, String);

/// The limits of a config's `variants` that are too small for `program`.
pub fn check_limits(
    program: &Program,
    runtime: Runtime,
    variants: &[Variant],
    margin: Margin,
) -> Vec<Finding> {
    let plans = Plans::new(program, runtime, margin);
    let mut findings = Vec::new();
    for variant in variants {
        let check = Check { program, runtime, limits: &variant.limits, plans: &plans, margin };
        // The SDK falls back by itself where the host lacks EDMM, which may be no host of yours.
        let is_fallback = runtime == Runtime::SgxSdk
            && !variant.limits.edmm
            && variants.iter().any(|other| other.limits.edmm);
        for unknown in unknown_limits(runtime, variant) {
            if !findings.contains(&unknown) {
                findings.push(unknown);
            }
        }
        for quantity in Quantity::ALL.into_iter().filter(|it| !variant.unknown.contains(it)) {
            let Some((id, severity, fault)) = check.fault(quantity) else { continue };
            let (key, line) = stock::source(runtime, variant, quantity);
            let key = match (key, line) {
                (Some(key), Some(_)) => key.to_owned(),
                (Some(key), None) => format!("{key}, which the file does not set,"),
                (None, _) => "the runtime's fixed limit".to_owned(),
            };
            findings.push(Finding {
                id,
                severity: if is_fallback { severity.max(Severity::Warning) } else { severity },
                line,
                message: match variant.condition.as_str() {
                    "" => format!("{key} {fault}"),
                    condition => format!("When {condition}, {key} {fault}"),
                },
            });
        }
    }
    findings
}

/// The limits that could not be tried, because the file does not say what they are.
pub(crate) fn unknown_limits(runtime: Runtime, variant: &Variant) -> impl Iterator<Item = Finding> {
    let tried = [Quantity::Memory, Quantity::Stack, Quantity::Brk, Quantity::Threads];
    tried.into_iter().filter(|it| variant.unknown.contains(it)).filter_map(move |quantity| {
        let (key, line) = stock::source(runtime, variant, quantity);
        let remedy =
            if quantity == Quantity::Memory { " Give it with --enclave-size." } else { "" };
        let message =
            format!("The file has no usable value for {}, so it was not tried.{remedy}", key?);
        Some(Finding { id: "limit-unknown", severity: Severity::Warning, line, message })
    })
}

struct Check<'a> {
    program: &'a Program,
    runtime: Runtime,
    limits: &'a Limits,
    plans: &'a Plans,
    margin: Margin,
}

impl Check<'_> {
    fn fault(&self, quantity: Quantity) -> Option<Fault> {
        match quantity {
            Quantity::Memory => self.memory(),
            Quantity::Threads => self.threads(),
            Quantity::Stack => self.stack(),
            Quantity::Brk => self.brk(),
            Quantity::Exinfo => self.exinfo(),
            Quantity::Edmm | Quantity::StaticMemory | Quantity::KernelHeap => None,
        }
    }

    fn advised(&self) -> &Limits {
        &self.plans.fixed.limits
    }

    /// The advised value of `quantity`, as the runtime spells it.
    fn remedy(&self, quantity: Quantity) -> String {
        let key = self.runtime.key(quantity, false).unwrap_or_default();
        let mut settings = self.runtime.settings(self.advised()).into_iter();
        let advised = settings.find(|(name, _)| key.ends_with(name));
        advised.map_or_else(String::new, |(_, value)| format!(" `ringfort tune` gives {value}."))
    }

    fn memory(&self) -> Option<Fault> {
        let fit =
            |margin| stock::fit(self.program, self.runtime, self.limits, margin, Draws::default());
        let (size, remedy) = (human(self.limits.memory), self.remedy(Quantity::Memory));
        let how = match fit(Margin::NONE) {
            Fit { failed: 0, .. } => {
                let percent = self.margin.0 / 2;
                let is_small = self.limits.memory < self.advised().memory;
                let is_thin = is_small && fit(Margin(percent)).failed > 0;
                let fault = format!(
                    "is {size}, which holds the recorded runs with less than {percent}% to spare.{remedy}"
                );
                return is_thin.then_some(("thin-margin", Severity::Warning, fault));
            }
            Fit { failed, layouts } if failed == layouts => String::new(),
            Fit { failed, layouts } => {
                format!(" in {failed} of {layouts} random layouts, so some starts would fail")
            }
        };
        let fault = format!("is {size}, which is too small for the recorded runs{how}.{remedy}");
        Some(("size-too-small", Severity::Error, fault))
    }

    fn threads(&self) -> Option<Fault> {
        let rules = stock::rules(self.runtime);
        let (threads, own) = (rules.threads(self.program), rules.own_threads());
        let helpers = match own {
            0 => String::new(),
            _ => format!(", and {} up to {own} more", self.runtime.title()),
        };
        let fault = format!(
            "is {}, and the program runs {threads} threads at once{helpers}.{}",
            self.limits.threads,
            self.remedy(Quantity::Threads),
        );
        let is_cap = stock::caps_threads(self.runtime, self.limits);
        (is_cap && self.limits.threads < threads.saturating_add(own)).then_some((
            "too-few-threads",
            Severity::Error,
            fault,
        ))
    }

    fn stack(&self) -> Option<Fault> {
        let depth = stock::rules(self.runtime).stack_depth(self.program);
        let fault = format!(
            "is {}, and a thread uses {} of stack.{}",
            human(self.limits.stack),
            human(depth),
            self.remedy(Quantity::Stack),
        );
        (self.limits.stack < depth).then_some(("stack-too-small", Severity::Error, fault))
    }

    fn brk(&self) -> Option<Fault> {
        let (brk, peak) = (self.limits.brk?, self.program.peak_brk);
        let fault = format!(
            "is {}, and the break moves by {}. Past the limit, malloc maps blocks that it never \
             gives back, so memory climbs although the program frees it.{}",
            human(brk),
            human(peak),
            self.remedy(Quantity::Brk),
        );
        (brk + Pages::mib(1) < peak).then_some(("brk-too-small", Severity::Warning, fault))
    }

    fn exinfo(&self) -> Option<Fault> {
        let is_lazy = self.program.scripts.iter().any(|script| script.habits.uses_no_reserve);
        let fault = "is off, and the program uses MAP_NORESERVE memory, as glibc does for threads. \
                     With EDMM the first such access ends it. Set it to true.";
        (self.runtime == Runtime::Gramine && self.limits.edmm && !self.limits.exinfo && is_lazy)
            .then(|| ("exinfo-needed", Severity::Error, fault.into()))
    }
}
