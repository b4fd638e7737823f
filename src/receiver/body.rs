//! A request's body as it arrives, within the limits on size, time and disk space.
//!
//! The raw body is copied until an `xml` field is found. A body without that field can then still
//! be stored whole.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll};

use actix_web::error::PayloadError;
use actix_web::web::Bytes;
use futures_util::stream::{self, LocalBoxStream};
use futures_util::{Stream, StreamExt, TryStreamExt};

use super::content_type::BodyType;
use super::context::{UploadContext, check_disk_space};
use super::refusal::Refusal;
use super::slots::Slot;
use crate::spool::Upload;

/// A body may not have declared its size, so the disk is measured again after this many bytes.
const DISK_CHECK_BYTES: u64 = 1024 * 1024;

pub(super) type Chunks = LocalBoxStream<'static, Result<Bytes, Refusal>>;

/// Clones read from the same place, so one reader can take over from another that gave up.
#[derive(Clone)]
pub(super) struct Body {
    chunks: Rc<RefCell<Chunks>>,
    state: Rc<State>,
}

struct State {
    context: Arc<UploadContext>,
    slot: Slot,
    limit: u64,
    received: Cell<u64>,
    first_bytes: RefCell<Vec<u8>>,
    /// Whether the sender's last byte came. A stream also ends after an error.
    complete: Cell<bool>,
    keeps_raw_copy: Cell<bool>,
    raw_copy: Cell<Option<Upload>>,
}

impl Body {
    pub fn new(
        context: Arc<UploadContext>,
        slot: Slot,
        body_type: BodyType,
        payload: impl Stream<Item = Result<Bytes, PayloadError>> + Unpin + 'static,
    ) -> Self {
        let state = Rc::new(State {
            limit: body_type.max_body_size(context.settings.max_size),
            raw_copy: Cell::new(Some(Upload::new(context.spool.clone()))),
            context,
            slot,
            received: Cell::new(0),
            first_bytes: RefCell::default(),
            complete: Cell::new(false),
            keeps_raw_copy: Cell::new(true),
        });
        let chunks = stream::try_unfold((state.clone(), payload), |(state, mut payload)| async {
            let next = state.slot.wait(state.context.settings.timeout, payload.next()).await?;
            let Some(chunk) = next.transpose().map_err(|_| Refusal::Truncated)? else {
                state.slot.finished();
                state.complete.set(true);
                return Ok(None);
            };
            state.record_chunk(&chunk).await?;
            Ok(Some((chunk, (state, payload))))
        });
        Self { chunks: Rc::new(RefCell::new(chunks.fuse().boxed_local())), state }
    }

    pub fn context(&self) -> &UploadContext {
        &self.state.context
    }

    /// Reads enough for [`Body::starts_with`], and returns the body's chunks from the start.
    pub async fn peek(&self) -> Result<Chunks, Refusal> {
        let (mut rest, mut first_bytes) = (self.clone(), Vec::new());
        while first_bytes.len() < 2
            && let Some(chunk) = rest.try_next().await?
        {
            first_bytes.extend_from_slice(&chunk);
        }
        Ok(stream::iter([Ok(Bytes::from(first_bytes))]).chain(rest).boxed_local())
    }

    /// Whether the body starts with these two bytes, as far as it has been read.
    pub fn starts_with(&self, bytes: [u8; 2]) -> bool {
        *self.state.first_bytes.borrow() == bytes
    }

    /// Drops the copy of the whole body. Call it once an `xml` field is found.
    pub fn drop_raw_copy(&self) {
        self.state.keeps_raw_copy.set(false);
        self.state.raw_copy.take();
    }

    /// Reads to the end, which is the only proof that the sender finished.
    pub async fn finish(&self) -> Result<(), Refusal> {
        self.clone().try_for_each(|_| std::future::ready(Ok(()))).await?;
        if self.state.complete.get() { Ok(()) } else { Err(Refusal::Truncated) }
    }

    /// The whole body, as it was sent, unless it is longer than `limit`.
    pub async fn whole(&self, limit: u64) -> Result<Upload, Refusal> {
        let mut rest = self.clone();
        while self.state.received.get() <= limit {
            if rest.try_next().await?.is_none() {
                self.finish().await?;
                return self.state.raw_copy.take().ok_or(Refusal::BrokenForm);
            }
        }
        Err(Refusal::TooLarge(self.context().settings.max_size))
    }
}

impl Stream for Body {
    type Item = Result<Bytes, Refusal>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.chunks.borrow_mut().poll_next_unpin(context)
    }
}

impl State {
    async fn record_chunk(&self, chunk: &[u8]) -> Result<(), Refusal> {
        self.slot.received(chunk.len());
        let before = self.received.replace(self.received.get() + chunk.len() as u64);
        if self.received.get() > self.limit {
            return Err(Refusal::TooLarge(self.context.settings.max_size));
        }
        self.first_bytes.borrow_mut().extend(chunk.iter().take(2 - before.min(2) as usize));
        if let Some(mut raw_copy) = self.raw_copy.take() {
            append(&self.context, &mut raw_copy, chunk).await?;
            self.raw_copy.set(self.keeps_raw_copy.get().then_some(raw_copy));
        }
        Ok(())
    }
}

/// Appends to an upload, unless the disk is nearly full.
pub(super) async fn append(
    context: &UploadContext,
    upload: &mut Upload,
    bytes: &[u8],
) -> Result<(), Refusal> {
    let added = bytes.len() as u64;
    if upload.size() / DISK_CHECK_BYTES != (upload.size() + added) / DISK_CHECK_BYTES {
        check_disk_space(added, &context.settings, &context.spool)?;
    }
    Ok(upload.write(bytes).await?)
}
