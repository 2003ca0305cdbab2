//! `--preload`: which file a manifest is to load.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use ringfort_config::{Config, Preloaded, Runtime};
use ringfort_pages::Route;
use ringfort_tune::Preloading;

use crate::options::Edmm;
use crate::{input, library, text};

#[derive(clap::Args)]
pub struct Request {
    /// Give Gramine the preload library and its best policy, and turn EDMM on
    #[arg(long)]
    preload: bool,
    /// Where the manifest's build will find that library [default: as in the manifest, or installed]
    #[arg(long, value_name = "FILE", requires = "preload")]
    preload_path: Option<String>,
}

impl Request {
    pub fn preloading(&self, config: Option<&Config>) -> Preloading {
        match config.and_then(Config::preloaded) {
            _ if self.preload => Preloading::Asked,
            Some(Preloaded { policy, .. }) => Preloading::Kept(policy),
            None => Preloading::Open,
        }
    }

    /// The library's file on the host, if it is asked for.
    pub fn file(
        &self,
        runtime: Runtime,
        edmm: Edmm,
        config: Option<&Config>,
    ) -> Result<Option<String>> {
        if !self.preload {
            return Ok(None);
        }
        ensure!(
            runtime == Runtime::Gramine,
            "the preload library is for Gramine, not {}; leave out --preload",
            runtime.title()
        );
        ensure!(
            edmm.0 != Some(false),
            "the preload library saves nothing without EDMM; leave out --preload or --edmm off"
        );
        match (&self.preload_path, config.and_then(Config::preloaded).and_then(|it| it.library)) {
            (Some(given), _) => checked(given).map(Some),
            (None, Some(file)) => Ok(Some(file)),
            (None, None) => installed().map(Some),
        }
    }
}

/// The file need not exist, since a manifest may be built on another machine.
fn checked(given: &str) -> Result<String> {
    let file = given.strip_prefix("file:").unwrap_or(given);
    let (name, shown) = (Route::Preload.library(), text::printable(file));
    ensure!(
        file.rsplit('/').next() == Some(name),
        "--preload-path must name the file {name}, and {shown} does not"
    );
    if !Path::new(file).is_file() {
        text::say_warning(format_args!("there is no {shown} here; gramine-manifest will need it"));
    }
    Ok(file.into())
}

fn installed() -> Result<String> {
    let path = library::preload().context("--preload needs the library, or --preload-path")?;
    let text = path.to_str().map(Into::into);
    text.ok_or_else(|| anyhow!("{} is not UTF-8, as a manifest must be", input::name(&path)))
}
