//! Reports and sealing keys. Only the enclave itself can put data in a report, or get a key.

use ringfort_attest::{MonitorKeys, Versions};
use ringfort_calls::{Error, ITSELF, STORAGE_KEY};
use ringfort_mmu::Perm;

use super::{Enclave, Field, Stage, to_bytes, to_words};
use crate::buffer::Buffer;
use crate::{Platform, low_half};

impl<P: Platform> Enclave<'_, P> {
    pub fn report_to_host(&self, nonce: u64, out: u64) -> Result<(), Error> {
        self.require(Stage::Runnable)?;
        let nonce = self.hosts_bytes(nonce)?;
        let report = self.monitor.keys.report(&self.identity(), &nonce, None);
        let words = to_words(&report);
        let out = Buffer::list(self.monitor, self.platform, out, 1, words.len() as u64)?;
        words.zip(0..).for_each(|(word, index)| out.set(index, word));
        Ok(())
    }

    pub(super) fn report(&self, nonce: u64, data: u64, out: u64) -> Result<(), Error> {
        let (nonce, data) = (self.read(nonce)?, self.read(data)?);
        self.write(out, &self.monitor.keys.report(&self.identity(), &nonce, Some(&data)))
    }

    pub(super) fn versions(&self) -> u64 {
        let Versions { monitor, runtime } = self.monitor.keys.versions(&self.identity());
        u16::from_le_bytes([monitor, runtime]).into()
    }

    pub(super) fn sealing_key(&self, versions: u64, out: u64) -> Result<(), Error> {
        let keys = [MonitorKeys::sealing_key, MonitorKeys::storage_key];
        let derive = keys[usize::from(versions & STORAGE_KEY != 0)];
        let versions = u16::try_from(versions & !STORAGE_KEY).map_err(|_| Error::FutureVersion)?;
        let [monitor, runtime] = versions.to_le_bytes();
        let key = derive(&self.monitor.keys, &self.identity(), Versions { monitor, runtime });
        self.write(out, key.map_err(|_| Error::FutureVersion)?.expose())
    }

    pub(super) fn name(&self, id: u64, out: u64) -> Result<(), Error> {
        let switchboard = self.monitor.switchboard.lock();
        let enclave = self.runnable(if id == ITSELF { self.get(Field::Id) } else { id });
        let identity = enclave.ok_or(Error::NoSuchEnclave)?.identity();
        drop(switchboard);
        self.write(out, &identity.to_bytes())
    }

    pub(super) fn identity(&self) -> ringfort_attest::Enclave {
        ringfort_attest::Enclave::from_bytes(&self.get_bytes(Field::Identity))
    }

    fn read(&self, address: u64) -> Result<[u8; 32], Error> {
        let mut words = [0; 4];
        self.words(address, size_of_val(&words), Perm::READ)?.load(0, &mut words);
        Ok(to_bytes(|index| words[low_half(index) as usize]))
    }

    fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        let out = self.words(address, bytes.len(), Perm::WRITE)?;
        to_words(bytes).zip(0..).for_each(|(word, index)| out.store(index, &[word]));
        Ok(())
    }
}
