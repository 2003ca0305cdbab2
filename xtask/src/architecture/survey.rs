//! Reads the facts about each crate from Cargo's metadata.

use anyhow::Result;
use cargo_metadata::camino::Utf8Path;
use cargo_metadata::{DependencyKind, Metadata, Package};

use super::census::Census;

/// A crate of the workspace.
pub struct Member {
    pub name: String,
    pub published: bool,
    /// Normal and build dependencies, optional ones and those of other platforms included.
    pub dependencies: Vec<Dependency>,
    /// Taken for the crates under `trusted/`, and only for them.
    pub trusted_code: Option<Census>,
}

/// One arrow from a [`Member`].
pub struct Dependency {
    /// The package's own name, whatever the dependent crate calls it.
    pub name: String,
    pub origin: Origin,
    /// The features asked for, with `default` unless that is turned off.
    pub features: Vec<String>,
}

/// Where a dependency's code lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Trusted,
    Untrusted,
    ThirdParty,
}

pub fn members(metadata: &Metadata) -> Result<Vec<Member>> {
    let trusted = metadata.workspace_root.join("trusted");
    metadata.workspace_packages().into_iter().map(|package| member(package, &trusted)).collect()
}

fn member(package: &Package, trusted: &Utf8Path) -> Result<Member> {
    let linked = package.dependencies.iter().filter(|d| d.kind != DependencyKind::Development);
    let is_trusted = package.manifest_path.starts_with(trusted);
    Ok(Member {
        name: package.name.to_string(),
        published: package.publish.as_ref().is_none_or(|registries| !registries.is_empty()),
        dependencies: linked.map(|declared| dependency(declared, trusted)).collect(),
        trusted_code: is_trusted.then(|| census(package)).transpose()?,
    })
}

fn dependency(declared: &cargo_metadata::Dependency, trusted: &Utf8Path) -> Dependency {
    let origin = match &declared.path {
        Some(path) if path.starts_with(trusted) => Origin::Trusted,
        Some(_) => Origin::Untrusted,
        None => Origin::ThirdParty,
    };
    let mut features = declared.features.clone();
    features.extend(declared.uses_default_features.then(|| "default".to_owned()));
    Dependency { name: declared.name.clone(), origin, features }
}

fn census(package: &Package) -> Result<Census> {
    let shipped = package.targets.iter().filter(|target| target.is_lib() || target.is_bin());
    Census::of_package(shipped.map(|target| target.src_path.as_std_path()))
}

#[cfg(test)]
mod tests {
    use cargo_metadata::MetadataCommand;
    use xshell::Shell;

    use super::*;

    #[test]
    fn build_and_renamed_dependencies_are_arrows_but_those_of_tests_are_not() {
        let (sh, root) = (Shell::new().unwrap(), tempfile::tempdir().unwrap());
        sh.change_dir(root.path());
        let write_crate = |folder: &str, manifest: &str| {
            sh.write_file(format!("{folder}/Cargo.toml"), manifest).unwrap();
            sh.write_file(format!("{folder}/src/lib.rs"), "#![no_std]").unwrap();
        };
        sh.write_file("Cargo.toml", "workspace.members = ['tool', 'trusted/core']").unwrap();
        write_crate("tool", "package = { name = 'tool', version = '1.0.0' }");
        write_crate(
            "trusted/core",
            "package = { name = 'core', version = '1.0.0', publish = false }
             dependencies.spin = { package = 'libc', version = '0.2' }
             build-dependencies.tool.path = '../../tool'
             dev-dependencies.proptest = '1'",
        );

        let metadata = MetadataCommand::new().current_dir(root.path()).no_deps().exec().unwrap();
        let [tool, core] = &members(&metadata).unwrap()[..] else { panic!("not two members") };
        assert!(tool.published && tool.trusted_code.is_none());
        assert!(!core.published && core.trusted_code.is_some());
        let arrows: Vec<_> = core.dependencies.iter().map(|d| (&*d.name, d.origin)).collect();
        assert_eq!(arrows, [("libc", Origin::ThirdParty), ("tool", Origin::Untrusted)]);
        assert_eq!(core.dependencies[0].features, ["default"]);
    }
}
