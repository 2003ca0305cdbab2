//! The first stage: the only code that ever sees the device secret.

use zeroize::Zeroizing;

use crate::certificate::Certificate;
use crate::ladder::Rung;
use crate::{Error, Format, Header, Measurement, MonitorKeys, PublicKey, Role, Secret, Signer};

/// A machine's secret. Booting consumes it.
#[derive(Debug)]
pub struct Device(Secret);

impl Device {
    /// The machine that has `secret`.
    pub const fn new(secret: Secret) -> Self {
        Self(secret)
    }

    /// The key by which verifiers know this machine. No monitor changes it.
    pub fn public_key(&self) -> PublicKey {
        self.signer().public_key()
    }

    /// Verifies and measures the monitor at the start of `image`, and derives its keys.
    ///
    /// Before it runs the code, the caller must lock the secret's storage until the next reset,
    /// and wipe its own stack and registers.
    ///
    /// # Errors
    ///
    /// Unless `image` holds a whole monitor, exactly as `signer` signed it.
    pub fn boot<'a>(self, image: &'a [u8], signer: &PublicKey) -> Result<Booted<'a>, Error> {
        let header = Header::verify(image, Role::Monitor)?;
        let code = header.payload(image)?;
        let monitor = header.identify(Measurement::of_monitor(code))?;
        if monitor.signer != *signer {
            return Err(Error::Signer(Role::Monitor));
        }
        let seed = self.0.derive("report key", &[&monitor.to_bytes()]);
        let key = Signer::new(&seed).public_key();
        let certificate = Certificate { monitor, key }.sign(&self.signer());
        let rung = Rung::top(&self.0, signer).descend(monitor.version)?;
        let handoff = Format::Handoff.write(&[&certificate, seed.expose(), rung.secret.expose()]);
        Ok(Booted { code, handoff: Zeroizing::new(handoff) })
    }

    fn signer(&self) -> Signer {
        Signer::new(&self.0.derive("device key", &[]))
    }
}

/// A monitor that may run.
pub struct Booted<'a> {
    code: &'a [u8],
    handoff: Zeroizing<[u8; MonitorKeys::HANDOFF_LEN]>,
}

impl<'a> Booted<'a> {
    /// The bytes that were verified. Nothing after them in the image was.
    pub const fn code(&self) -> &'a [u8] {
        self.code
    }

    /// The monitor's secrets, for [`MonitorKeys::from_handoff`].
    pub fn handoff(&self) -> &[u8; MonitorKeys::HANDOFF_LEN] {
        &self.handoff
    }
}
