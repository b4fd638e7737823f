//! What all uploads share: the settings, the inbox and the limit on concurrent uploads.

use std::sync::Arc;

use bytesize::ByteSize;

use super::refusal::Refusal;
use super::slots::Slots;
use crate::config::Push;
use crate::spool::Spool;

pub(super) struct UploadContext {
    pub settings: Push,
    pub spool: Arc<Spool>,
    pub slots: Arc<Slots>,
}

impl UploadContext {
    pub fn new(settings: &Push, spool: Arc<Spool>) -> Self {
        let slots = Arc::new(Slots::new(settings.max_uploads));
        Self { settings: settings.clone(), spool, slots }
    }
}

/// Fails if `bytes` more would leave less than `push.min_free`, which loading the inbox needs.
pub(super) fn check_disk_space(bytes: u64, settings: &Push, spool: &Spool) -> Result<(), Refusal> {
    let disk = spool.with_inbox(|| spool.disk())?;
    let reserve = settings.min_free_of(disk.total);
    // Some network file systems report no size at all.
    if disk.total > 0 && disk.free <= reserve.saturating_add(bytes) {
        return Err(Refusal::DiskLow { free: ByteSize(disk.free), reserve: ByteSize(reserve) });
    }
    Ok(())
}
