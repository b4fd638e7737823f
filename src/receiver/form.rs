//! Finds the feed in a body: a form's `xml` field, or else the body itself.
//!
//! Nothing that is acknowledged is dropped, apart from the fields beside an `xml` field. A body
//! with no such field is stored as sent, and a form with several becomes several files.

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::rc::Rc;

use actix_multipart::{Multipart, MultipartError};
use actix_web::error::PayloadError;
use actix_web::http::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap};
use actix_web::web::Bytes;
use bytesize::ByteSize;
use flate2::write::MultiGzDecoder;
use futures_util::stream::{self, LocalBoxStream};
use futures_util::{StreamExt, TryStreamExt};

use super::body::{Body, append};
use super::endings::{Endings, Tail};
use super::refusal::Refusal;
use super::urlencoded::{Decoder, Piece};
use crate::spool::{GZIP_MAGIC, Upload};

pub(super) const FIELD: &str = "xml";
/// Room for boundaries, part headers and small fields beside the feed.
const FORM_OVERHEAD: u64 = 64 * 1024;
/// The provider sends one. Each holds a buffer and a file until the form ends.
const MOST_FEEDS: usize = 8;

type Chunks = LocalBoxStream<'static, Result<Bytes, Refusal>>;

/// What the `Content-Type` claims. `curl -d @file` calls anything a URL-encoded form.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Label {
    Multipart,
    UrlEncoded,
    Other,
}

impl Label {
    pub fn of(headers: &HeaderMap) -> Self {
        let label = headers.get(CONTENT_TYPE).map(|value| value.as_bytes().to_ascii_lowercase());
        match label {
            Some(label) if label.starts_with(b"multipart/") => Self::Multipart,
            Some(label) if label.starts_with(b"application/x-www-form-urlencoded") => {
                Self::UrlEncoded
            }
            _ => Self::Other,
        }
    }

    /// The longest body that could hold a feed of no more than `max_size`.
    pub fn longest_body(self, max_size: ByteSize) -> u64 {
        match self {
            Self::Multipart => max_size.as_u64().saturating_add(FORM_OVERHEAD),
            Self::UrlEncoded => max_size.as_u64().saturating_mul(3).saturating_add(FORM_OVERHEAD),
            Self::Other => max_size.as_u64(),
        }
    }
}

/// Reads the body to its end. There is at least one upload, and none is empty.
pub(super) async fn feeds_in(body: &Body, headers: &HeaderMap) -> Result<Vec<Upload>, Refusal> {
    let (label, mut fields) = (Label::of(headers), Fields { body, uploads: Vec::new() });
    let read = match label {
        Label::Multipart => fields.read_multipart(unpacked(body, label).await?, headers).await,
        Label::UrlEncoded => fields.read_urlencoded(unpacked(body, label).await?).await,
        Label::Other => Ok(()),
    };
    let mut uploads = match read {
        Ok(()) | Err(Refusal::BrokenForm) if fields.uploads.is_empty() => vec![body.whole().await?],
        Ok(()) => body.finish().await.map(|()| fields.uploads)?,
        Err(refusal) => return Err(refusal),
    };
    uploads.retain(|upload| upload.size() > 0);
    if uploads.is_empty() { Err(Refusal::Empty) } else { Ok(uploads) }
}

/// The `xml` fields so far.
struct Fields<'a> {
    body: &'a Body,
    uploads: Vec<Upload>,
}

impl Fields<'_> {
    async fn read_multipart(&mut self, chunks: Chunks, headers: &HeaderMap) -> Result<(), Refusal> {
        // The parser passes on only its own kind of error, so ours travels beside it.
        let cause = Rc::new(Cell::new(None));
        let noted = cause.clone();
        let chunks = Rc::new(RefCell::new(chunks));
        let reader = || {
            let chunks = chunks.clone();
            stream::poll_fn(move |context| chunks.borrow_mut().poll_next_unpin(context))
        };
        let endings = Rc::new(RefCell::new(Endings::default()));
        let watching = endings.clone();
        let watched = reader().inspect_ok(move |chunk| watching.borrow_mut().watch(chunk));
        let parsed = watched.map_err(move |refusal| {
            noted.set(Some(refusal));
            PayloadError::Incomplete(None)
        });
        let body = self.body;
        let is_open_form = || body.opens_with(*b"--") && !endings.borrow().look_closed();
        let refusal = |error| match (cause.take(), error) {
            (Some(refusal), _) => refusal,
            (None, MultipartError::Incomplete) if is_open_form() => Refusal::Cut,
            (None, _) => Refusal::BrokenForm,
        };
        let (mut form, mut has_fields) = (Multipart::new(headers, parsed), false);
        let mut counted = Vec::new();
        while let Some(mut field) = form.try_next().await.map_err(refusal)? {
            has_fields = true;
            let wanted = field.name().is_some_and(|name| name.eq_ignore_ascii_case(FIELD));
            if wanted {
                self.begin()?;
            }
            let mut tail = Tail::default();
            while let Some(chunk) = field.try_next().await.map_err(refusal)? {
                if wanted {
                    tail.extend(&chunk);
                    self.extend(&chunk).await?;
                }
            }
            if wanted && field.headers().contains_key(CONTENT_LENGTH) {
                counted.push(tail);
            }
        }
        if !counted.iter().all(|tail| endings.borrow().include(tail)) {
            return Err(Refusal::Miscounted);
        }
        // The parser stops at the last boundary, and a compressed form's checksum comes after it.
        reader().try_for_each(|_| std::future::ready(Ok(()))).await?;
        if !has_fields && body.opens_with(*b"--") { Err(Refusal::Empty) } else { Ok(()) }
    }

    async fn read_urlencoded(&mut self, mut chunks: Chunks) -> Result<(), Refusal> {
        let mut decoder = Decoder::default();
        while !decoder.is_no_form() {
            let chunk = chunks.try_next().await?;
            for piece in decoder.decode(chunk.as_deref()) {
                match piece {
                    Piece::Begin => self.begin()?,
                    Piece::Bytes(bytes) => self.extend(&bytes).await?,
                }
            }
            if chunk.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn begin(&mut self) -> Result<(), Refusal> {
        if self.uploads.len() == MOST_FEEDS {
            return Err(Refusal::TooManyFeeds(MOST_FEEDS));
        }
        self.body.stop_keeping();
        self.uploads.push(Upload::new(self.body.intake().spool.clone()));
        Ok(())
    }

    async fn extend(&mut self, bytes: &[u8]) -> Result<(), Refusal> {
        let intake = self.body.intake();
        let size = self.uploads.iter().map(Upload::size).sum::<u64>() + bytes.len() as u64;
        match self.uploads.last_mut() {
            Some(upload) if size <= intake.settings.max_size.as_u64() => {
                append(intake, upload, bytes).await
            }
            _ => Err(Refusal::TooLarge(intake.settings.max_size)),
        }
    }
}

/// The form's bytes, inflated if the form as a whole was compressed.
async fn unpacked(body: &Body, label: Label) -> Result<Chunks, Refusal> {
    let (mut rest, mut opening) = (body.clone(), Vec::new());
    while opening.len() < GZIP_MAGIC.len()
        && let Some(chunk) = rest.try_next().await?
    {
        opening.extend_from_slice(&chunk);
    }
    let chunks = stream::iter([Ok(Bytes::from(opening))]).chain(rest).boxed_local();
    if !body.opens_with(GZIP_MAGIC) {
        return Ok(chunks);
    }
    let max_size = body.intake().settings.max_size;
    let mut allowance = label.longest_body(max_size);
    let within_limit = move |chunk: Result<Bytes, Refusal>| {
        let chunk = chunk?;
        allowance = allowance.checked_sub(chunk.len() as u64).ok_or(Refusal::TooLarge(max_size))?;
        Ok(chunk)
    };
    Ok(inflated(chunks).map(within_limit).fuse().boxed_local())
}

/// Inflates a buffer's worth at a time, however much a chunk holds.
fn inflated(chunks: Chunks) -> Chunks {
    let start = Some((chunks, Bytes::new(), MultiGzDecoder::new(Vec::new())));
    let inflating = stream::try_unfold(start, |state| async {
        let Some((mut chunks, mut input, mut decoder)) = state else { return Ok(None) };
        tokio::task::coop::consume_budget().await;
        while input.is_empty() {
            let Some(chunk) = chunks.try_next().await? else {
                let last = decoder.finish().map_err(|_| Refusal::BrokenForm)?;
                return Ok(Some((last.into(), None)));
            };
            input = chunk;
        }
        let used =
            decoder.write(&input).ok().filter(|used| *used > 0).ok_or(Refusal::BrokenForm)?;
        let output = std::mem::take(decoder.get_mut());
        Ok(Some((output.into(), Some((chunks, input.slice(used..), decoder)))))
    });
    inflating.try_filter(|output: &Bytes| std::future::ready(!output.is_empty())).boxed_local()
}
