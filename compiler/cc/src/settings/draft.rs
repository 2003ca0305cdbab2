//! Settings while they are being read. Flags and the config file change them through the same
//! methods, so both accept the same values.
//!
//! Saying a thing twice changes nothing, since a link often gets its flags from two variables.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ringfort_runtime::options;
use ringfort_summaries::Summaries;

use super::names::{look_up, unknown};
use super::{FileRule, HeapRule, Policy, Reader, Report, Settings, Store};

const OPTIMISATIONS: [&str; 4] = ["analysis", "loops", "sharing", "tlb"];
const REPORTS: &[(&str, Report)] =
    &[("uncovered", Report::Uncovered), ("all", Report::All), ("none", Report::None)];

pub struct Draft {
    pub settings: Settings,
    read: Reader,
}

impl Draft {
    pub fn new(read: Reader) -> Self {
        Self { settings: Settings::default(), read }
    }

    /// The policy, which from now on counts as set.
    pub fn policy(&mut self) -> &mut Policy {
        self.settings.policy.get_or_insert_default()
    }

    pub fn store(&mut self, name: &str) -> Result<&mut Store> {
        let stores = &mut self.policy().stores;
        match stores.iter().position(|store| store.name == name) {
            Some(index) => Ok(&mut stores[index]),
            None => Err(unknown("store", name, stores.iter().map(|store| &*store.name))),
        }
    }

    /// Adds a store, or replaces the built-in one of its name.
    pub fn define(&mut self, store: Store) {
        let stores = &mut self.policy().stores;
        match stores.binary_search_by(|other| other.name.cmp(&store.name)) {
            Ok(index) => stores[index] = store,
            Err(index) => stores.insert(index, store),
        }
    }

    pub fn add_heap_rule(&mut self, text: &str) -> Result<()> {
        let rule: HeapRule = text.parse()?;
        ensure!(
            !self.store(&rule.store)?.file_backed,
            "`{}` holds files, which are chosen by pattern, and cannot hold the heap",
            rule.store
        );
        let rules = &mut self.policy().heap;
        if let Err(index) = rules.binary_search(&rule) {
            if let Some(other) = rules.iter().find(|other| other.overlaps(&rule)) {
                let size = rule.least.max(other.least);
                bail!("it overlaps the rule {other}: both take allocations of {size} bytes");
            }
            rules.insert(index, rule);
        }
        Ok(())
    }

    pub fn add_pattern(&mut self, store: &str, text: &str) -> Result<()> {
        let rule = FileRule::new(store, text)?;
        let rules = &mut self.policy().files;
        let is_rival = |other: &&FileRule| other.pattern == rule.pattern && other.store != store;
        if let Some(other) = rules.iter().find(is_rival) {
            bail!("the store `{}` has this pattern too", other.store);
        }
        rules.insert(rule);
        Ok(())
    }

    pub fn add_options(&mut self, text: &str) -> Result<()> {
        options::check(text, false).map_err(|error| anyhow!("{error}"))?;
        let fixed = &mut self.policy().options;
        let all: Vec<_> = fixed.split(',').chain(text.split(',')).map(str::trim).collect();
        // Of two values for one key the later counts, so it is the earlier repetition that goes.
        let last = |&(index, option): &(usize, &&str)| !all[index + 1..].contains(option);
        let kept = all.iter().enumerate().filter(last).map(|(_, option)| *option);
        *fixed = kept.filter(|option| !option.is_empty()).collect::<Vec<_>>().join(",");
        Ok(())
    }

    pub fn disable(&mut self, list: &str) -> Result<()> {
        for name in list.split(',').map(|name| name.trim().to_lowercase()) {
            if !OPTIMISATIONS.contains(&&*name) {
                return Err(unknown("optimisation", &name, OPTIMISATIONS));
            }
            self.policy().disable.insert(name);
        }
        Ok(())
    }

    pub fn set_report(&mut self, name: &str) -> Result<()> {
        self.settings.report = look_up("report", &name.trim().to_lowercase(), REPORTS)?;
        Ok(())
    }

    pub fn add_summaries(&mut self, path: &Path) -> Result<()> {
        let text = self.text_of(path)?;
        let checked = Summaries::default().add(&text);
        checked.map_err(|error| anyhow!("{}:{}: {}", path.display(), error.line, error.problem))?;
        self.settings.summaries.push(text);
        Ok(())
    }

    pub fn text_of(&self, path: &Path) -> Result<String> {
        let name = path.display();
        let bytes = (self.read)(path).with_context(|| format!("cannot read {name}"))?;
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        text.with_context(|| format!("{name} is not UTF-8 text; save it in that encoding"))
    }
}
