//! Seeded fuzzing of form decoding. `FEEDKEEPER_FUZZ_ROUNDS` sets the length of a run.

use actix_web::error::PayloadError;
use actix_web::http::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use actix_web::web::Bytes;
use fastrand::Rng;
use futures_util::{StreamExt, stream};

use super::super::body::Body;
use super::super::content_type::BodyType;
use super::super::context::UploadContext;
use super::super::form::extract_feeds;
use super::*;
use crate::util::test_hooks;

/// What the decoders look for, and near misses of it.
const FRAGMENTS: [&[u8]; 18] = [
    b"\r\n",
    b"\r",
    b"\n",
    b"--",
    b"-",
    b"\r\n--cu",
    b"%",
    b"%4",
    b"%41",
    b"+",
    b"&",
    b"=",
    b"xml=",
    b"<",
    b"\"",
    b"\x1f\x8b",
    b"\0\xff",
    b"Content-Length: 3\r\n",
];

struct Fuzzer {
    context: Arc<UploadContext>,
    rng: Rng,
}

impl Fuzzer {
    fn fragment(&mut self) -> &'static [u8] {
        FRAGMENTS[self.rng.usize(..FRAGMENTS.len())]
    }

    /// A feed, a content type, and a valid form of that type that holds the feed.
    fn form(&mut self) -> (Vec<u8>, &'static str, Vec<u8>) {
        let feed: Vec<u8> =
            (0..self.rng.usize(1..30)).flat_map(|_| self.fragment()).copied().collect();
        let (header, body) = match self.rng.u8(..3) {
            0 => (FORM, [b"a=%&", &urlencoded(&feed)[..], b"&b"].concat()),
            1 => (MULTIPART, multipart(&[("a", self.fragment()), ("xml", &feed)])),
            _ => (MULTIPART, multipart(&[("xml\r\nContent-Type: text/xml", &feed), ("b", b"")])),
        };
        let body = if self.rng.u8(..8) == 0 { gzip(&body) } else { body };
        (feed, header.trim_start_matches("Content-Type:").trim(), body)
    }

    fn mutate(&mut self, body: &mut Vec<u8>) {
        for _ in 0..self.rng.usize(1..4) {
            let start = self.rng.usize(..=body.len());
            let reach = if self.rng.u8(..6) == 0 { body.len() } else { self.rng.usize(..4) };
            let inserted = if self.rng.bool() { self.fragment() } else { b"" };
            body.splice(start..body.len().min(start + reach), inserted.iter().copied());
        }
    }

    /// What is stored if `body` comes in chunks of up to `max_chunk` bytes; `None` if it is
    /// refused.
    async fn stored(
        &mut self,
        label: &'static str,
        body: &[u8],
        max_chunk: usize,
        cut: bool,
    ) -> Option<Vec<Vec<u8>>> {
        let (mut rest, mut chunks) = (Bytes::copy_from_slice(body), Vec::new());
        while !rest.is_empty() {
            chunks.push(Ok(rest.split_to(self.rng.usize(1..=max_chunk).min(rest.len()))));
        }
        chunks.extend(cut.then_some(Err(PayloadError::Incomplete(None))));
        // The pause keeps a reader from joining the chunks up again.
        let payload = stream::iter(chunks).then(|chunk| async {
            tokio::task::yield_now().await;
            chunk
        });
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(label));
        let slot = self.context.slots.take(None).unwrap();
        let reader =
            Body::new(self.context.clone(), slot, BodyType::of(&headers), payload.boxed_local());
        let read =
            tokio::time::timeout(Duration::from_secs(10), extract_feeds(&reader, &headers)).await;
        for feed in read.unwrap_or_else(|_| panic!("hung on {}", body.escape_ascii())).ok()? {
            feed.upload.commit().await.unwrap();
        }
        Some(take_stored(&self.context.spool))
    }
}

fn context() -> (TempDir, Arc<UploadContext>) {
    // In memory, where syncing is free.
    let root = tempfile::tempdir_in("/dev/shm").unwrap();
    let config = Config { data_dir: root.path().into(), ..Config::default() };
    let spool = Arc::new(Spool::open(&config).unwrap());
    let context = Arc::new(UploadContext::new(&config.push, spool));
    (root, context)
}

#[tokio::test]
async fn no_split_or_damage_makes_the_form_decoder_panic_hang_or_change_its_answer() {
    let (_root, context) = context();
    for seed in test_hooks::fuzz_seeds(400) {
        let mut fuzzer = Fuzzer { context: context.clone(), rng: Rng::with_seed(seed) };
        let (feed, label, mut body) = fuzzer.form();
        let max_chunk = fuzzer.rng.usize(1..40);
        assert_eq!(
            fuzzer.stored(label, &body, max_chunk, false).await,
            Some(vec![feed]),
            "seed {seed}"
        );

        let sent = fuzzer.rng.usize(..=body.len());
        assert_eq!(fuzzer.stored(label, &body[..sent], max_chunk, true).await, None, "seed {seed}");

        fuzzer.mutate(&mut body);
        let whole = fuzzer.stored(label, &body, usize::MAX, false).await;
        let split = fuzzer.stored(label, &body, max_chunk, false).await;
        // How much of a damaged archive inflates depends on the chunks, but either way it is safe.
        let kept_or_refused =
            |it: &Option<Vec<Vec<u8>>>| it.as_ref().is_none_or(|it| *it == [&body[..]]);
        let damaged_archive =
            body.starts_with(b"\x1f\x8b") && kept_or_refused(&whole) && kept_or_refused(&split);
        assert!(whole == split || damaged_archive, "seed {seed}: {}", body.escape_ascii());
    }
}

#[tokio::test]
async fn a_compressed_form_with_a_wrong_checksum_is_refused_however_it_is_split() {
    let (_root, context) = context();
    let mut body = gzip(&multipart(&[("xml", FEED)]));
    let checksum = body.len() - 8;
    body[checksum] ^= 1;
    let mut fuzzer = Fuzzer { context, rng: Rng::with_seed(0) };
    for max_chunk in 1..20 {
        assert_eq!(
            fuzzer.stored("multipart/form-data; boundary=cut", &body, max_chunk, false).await,
            None
        );
    }
}
