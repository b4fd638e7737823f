//! Applies the request's `Content-Encoding` and charset to an upload, so that the stored file can
//! be read without the request.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use actix_web::http::header::{CONTENT_ENCODING, HeaderMap};
use encoding_rs::Encoding;
use flate2::bufread::{DeflateDecoder, ZlibDecoder};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::body::{Chunks, append};
use super::context::UploadContext;
use super::refusal::Refusal;
use crate::feed::{self, Charset, Fault, ReadError, Unpacked};
use crate::spool::{SpoolError, Upload};
use crate::util::task::blocking;
use crate::util::text::shortened;

const CHUNK_BYTES: usize = 64 * 1024;
/// Compressed data almost always has a control character within this many bytes. Text has none.
const SNIFFED_BYTES: u64 = 256;
/// Longer than any real list of codings.
const MAX_CODING_CHARACTERS: usize = 40;

/// An upload that is ready to be stored. With a fault it goes to `Error/`, not to the inbox.
pub(super) struct Feed {
    pub upload: Upload,
    pub fault: Option<Fault>,
}

/// The compressions that the request names. Empty for a gzip body that is labelled as just that,
/// because the parser recognises gzip by itself.
pub(super) fn content_encoding(headers: &HeaderMap, is_gzip: bool) -> String {
    let values = headers.get_all(CONTENT_ENCODING).filter_map(|value| value.to_str().ok());
    let names =
        values.flat_map(|value| value.split(',')).map(|name| name.trim().to_ascii_lowercase());
    // Some senders put their charset here.
    let compressions: Vec<_> = names
        .filter(|name| !matches!(name.as_str(), "" | "identity"))
        .filter(|name| Encoding::for_label(name.as_bytes()).is_none())
        .map(|name| name.trim_start_matches("x-").to_owned())
        .collect();
    let is_only_gzip = is_gzip && compressions.iter().all(|name| name == "gzip");
    if is_only_gzip { String::new() } else { compressions.join(", ") }
}

/// Undoes `deflate`. A body that does not inflate stays as sent: it may be plain.
pub(super) async fn inflate(
    context: &UploadContext,
    mut sent: Upload,
    coding: &str,
    limit: u64,
) -> Result<Upload, Refusal> {
    if !coding.split(", ").filter(|name| *name != "gzip").eq(["deflate"]) {
        return Ok(sent);
    }
    let inflating = sent.read(|path| Deflate::new(File::open(path)?)).await?;
    match store(context, read_chunks(context, inflating, limit)).await {
        Err(Refusal::BrokenForm) => Ok(sent),
        inflated => inflated,
    }
}

/// The upload's bytes, with gzip undone.
pub(super) async fn read_back(
    context: &UploadContext,
    upload: &mut Upload,
    limit: u64,
) -> Result<Chunks, Refusal> {
    let unpacked = upload.read(|path| Unpacked::open(File::open(path)?, None)).await?;
    Ok(read_chunks(context, unpacked, limit))
}

/// The fault of a body that is still compressed. Some compressions have no signature, so only
/// the header can name them.
pub(super) async fn compression_fault(
    upload: &mut Upload,
    coding: &str,
) -> Result<Option<Fault>, Refusal> {
    if coding.is_empty() {
        return Ok(None);
    }
    let head = upload.read(|path| {
        let mut head = Vec::new();
        let mut bytes = Unpacked::open(File::open(path)?, None)?.take(SNIFFED_BYTES);
        match bytes.read_to_end(&mut head).map_err(ReadError::from) {
            Err(ReadError::Io(error)) => Err(error),
            // Damaged gzip is for the parser to name.
            Ok(_) | Err(ReadError::Fault(_)) => Ok(head),
        }
    });
    let head = head.await?;
    let is_control = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let is_text = quick_xml::encoding::detect_encoding(&head).is_some()
        || matches!(head[..], [b'<', 0, _, 0, ..] | [0, b'<', 0, ..])
        || (head.first().is_none_or(u8::is_ascii) && !head.iter().any(is_control));
    let cause = match coding {
        _ if is_text => return Ok(None),
        "deflate" => "the body's Content-Encoding is deflate, but it does not inflate".to_owned(),
        "gzip" => "the body's Content-Encoding is gzip, but it is not gzip: it may be in deflate \
                   or another compression"
            .to_owned(),
        _ => format!(
            "the body is compressed with {} (Content-Encoding), which is not read",
            shortened(coding, MAX_CODING_CHARACTERS)
        ),
    };
    Ok(Some(Fault::new(cause, feed::UNPACK_ADVICE)))
}

pub(super) async fn apply_charset(
    context: &UploadContext,
    mut upload: Upload,
    charset: String,
) -> Result<Feed, Refusal> {
    let max_size = context.settings.max_size.as_u64();
    let resolved =
        upload.read(move |path| feed::resolve_charset(|| File::open(path), &charset, max_size));
    Ok(match resolved.await? {
        Charset::AsSent => Feed { upload, fault: None },
        Charset::Ambiguous(fault) => Feed { upload, fault: Some(fault) },
        Charset::Recoded(text) => Feed {
            upload: store(context, read_chunks(context, text, u64::MAX)).await?,
            fault: None,
        },
    })
}

/// Rejects a field that may be partly encoded. `xml=` stays at the start of the file, so that a
/// retry cannot load the escapes undecoded.
pub(super) async fn reject_partly_encoded(
    context: &UploadContext,
    mut value: Upload,
) -> Result<Feed, Refusal> {
    let field = value.read(|path| Ok(b"xml=".chain(File::open(path)?))).await?;
    let fault = Fault::new(
        "the xml field starts with a literal <, as if never URL-encoded, but holds percent escapes",
        "Remove xml= from the file's start, URL-decode the rest if the escapes were meant as such, \
         and retry it. Have the sender URL-encode the whole field.",
    );
    Ok(Feed {
        upload: store(context, read_chunks(context, field, u64::MAX)).await?,
        fault: Some(fault),
    })
}

/// Reads on a blocking thread. Data that does not decompress ends in [`Refusal::BrokenForm`].
fn read_chunks(context: &UploadContext, source: impl Read + Send + 'static, limit: u64) -> Chunks {
    let (max_size, inbox) = (context.settings.max_size, context.spool.inbox_path(""));
    let reading =
        stream::try_unfold((source, limit, inbox), move |(mut source, remaining, inbox)| {
            blocking(move || {
                let mut chunk = vec![0; CHUNK_BYTES];
                match source.read(&mut chunk).map_err(ReadError::from) {
                    Ok(0) => Ok(None),
                    Ok(count) => {
                        let remaining = remaining
                            .checked_sub(count as u64)
                            .ok_or(Refusal::TooLarge(max_size))?;
                        chunk.truncate(count);
                        Ok(Some((chunk.into(), (source, remaining, inbox))))
                    }
                    Err(ReadError::Io(source)) if source.raw_os_error().is_some() => {
                        Err(SpoolError::Io { action: "read a push in", path: inbox, source }.into())
                    }
                    Err(_) => Err(Refusal::BrokenForm),
                }
            })
        });
    reading.fuse().boxed_local()
}

async fn store(context: &UploadContext, mut chunks: Chunks) -> Result<Upload, Refusal> {
    let mut upload = Upload::new(context.spool.clone());
    while let Some(chunk) = chunks.try_next().await? {
        append(context, &mut upload, &chunk).await?;
    }
    Ok(upload)
}

/// HTTP's `deflate` is zlib, but many senders leave zlib's header out.
enum Deflate {
    Zlib(ZlibDecoder<BufReader<File>>),
    Raw(DeflateDecoder<BufReader<File>>),
}

impl Deflate {
    fn new(file: File) -> io::Result<Self> {
        let mut source = BufReader::new(file);
        Ok(match feed::is_zlib(source.fill_buf()?) {
            true => Self::Zlib(ZlibDecoder::new(source)),
            false => Self::Raw(DeflateDecoder::new(source)),
        })
    }
}

impl Read for Deflate {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (count, rest) = match self {
            Self::Zlib(decoder) => (decoder.read(buffer)?, decoder.get_mut()),
            Self::Raw(decoder) => (decoder.read(buffer)?, decoder.get_mut()),
        };
        // Data after the end of the stream would be lost silently.
        if count == 0 && !buffer.is_empty() && feed::skip_padding(rest)?.is_some() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(count)
    }
}
