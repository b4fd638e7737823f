//! An image's bytes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::matches::reader::Body;
use crate::matches::sql::Snapshot;
use crate::matches::{MatchError, Request};

#[derive(Debug, Clone)]
pub struct Image(pub i64);

pub struct Picture(Vec<u8>);

impl Request for Image {
    type Reply = Picture;

    async fn read(&self, snapshot: &mut Snapshot<'_>) -> Result<Picture, MatchError> {
        let rows = snapshot.rows("image", "id", [self.0].into()).await?;
        let mut text = rows.iter().find_map(|row| row.text("value")).unwrap_or_default();
        // The provider breaks it into lines.
        text.retain(|letter| !letter.is_whitespace() && letter != '=');
        let bytes = STANDARD_NO_PAD.decode(text).ok().filter(|bytes| !bytes.is_empty());
        bytes.map(Picture).ok_or(MatchError::NoImage(self.0))
    }
}

/// The type goes by the bytes, never by the feed's word: a browser would run an SVG's scripts.
impl Body for Picture {
    fn encode(&self) -> serde_json::Result<(&'static str, Vec<u8>)> {
        let content_type = match self.0[..] {
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xff, 0xd8, 0xff, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            _ => "application/octet-stream",
        };
        Ok((content_type, self.0.clone()))
    }
}
