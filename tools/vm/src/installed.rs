//! The machine's files in an installed tree.

use std::path::{Path, PathBuf};

use crate::{Error, Firmware, Isolation, Machine};

/// The folder that holds the firmware, Linux, the driver, the runtime and the guest's programs.
#[derive(Clone, Debug)]
pub struct Installed {
    folder: PathBuf,
    isolation: Isolation,
}

impl Installed {
    /// Looks in `folder`. Each file is looked for only when it is needed.
    ///
    /// # Errors
    ///
    /// If there is no such folder.
    pub fn at(folder: &Path) -> Result<Self, Error> {
        let folder = folder.canonicalize().map_err(|_| Error::Missing(folder.into()))?;
        Ok(Self { folder, isolation: Isolation::default() })
    }

    /// Chooses the monitor, the kernel and the driver of `isolation`.
    #[must_use]
    pub fn with(self, isolation: Isolation) -> Self {
        Self { isolation, ..self }
    }

    /// The default machine.
    pub fn machine(&self) -> Machine {
        let kernel = self.folder.join(format!("Image{}", self.isolation.suffix()));
        Machine::new(Firmware::shipped(&self.folder, self.isolation), kernel)
    }

    /// The signed runtime of enclaves.
    pub fn runtime(&self) -> PathBuf {
        self.folder.join("runtime.img")
    }

    /// The file system server.
    ///
    /// # Errors
    ///
    /// If it is missing.
    pub fn storage_server(&self) -> Result<PathBuf, Error> {
        let server = self.folder.join("ringfort-storage");
        require(&[&server]).map(|()| server)
    }

    pub(crate) fn driver(&self) -> PathBuf {
        self.folder.join(format!("ringfort{}.ko", self.isolation.suffix()))
    }

    pub(crate) fn initramfs(&self) -> PathBuf {
        self.folder.join("initramfs.cpio")
    }

    /// Checks that everything for running an enclave is there.
    ///
    /// # Errors
    ///
    /// Names the first file that is missing, or else QEMU.
    pub fn check(&self) -> Result<(), Error> {
        let Machine { firmware, kernel, .. } = self.machine();
        let Firmware { first_stage, monitor, .. } = firmware;
        require(&[
            &first_stage,
            &monitor,
            &kernel,
            &self.initramfs(),
            &self.driver(),
            &self.runtime(),
        ])?;
        let path = std::env::var_os("PATH").unwrap_or_default();
        let found = std::env::split_paths(&path).any(|folder| folder.join(Machine::QEMU).is_file());
        if found { Ok(()) } else { Err(Error::NoQemu) }
    }
}

pub fn require(files: &[&Path]) -> Result<(), Error> {
    files.iter().find(|file| !file.is_file()).map_or(Ok(()), |&it| Err(Error::Missing(it.into())))
}
