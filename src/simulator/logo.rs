//! A club's logo: a disc in its own colour with a white sash, as a PNG.

use std::io::{self, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};

use super::record::Update;

/// Pixels across.
const SIZE: i32 = 40;
/// Odd, so that no two clubs share a colour, and large, so that neighbours are far apart.
const COLOUR_STEP: u64 = 0x9e_37_79;

pub fn announce(update: &mut Update, club: u64) {
    // Writing to a Vec cannot fail.
    let png = png(club).unwrap_or_default();
    update.create(
        "image",
        club,
        &[
            ("object", &"participant"),
            ("objectFK", &club),
            ("type", &"logo"),
            ("contenttype", &"image/png"),
            ("name", &"teamlogo"),
            ("value", &BASE64_STANDARD.encode(png)),
        ],
    );
}

fn png(club: u64) -> io::Result<Vec<u8>> {
    // Not compressed, because a compressor's output can differ from one processor to another.
    let mut pixels = ZlibEncoder::new(Vec::new(), Compression::none());
    for y in 0..SIZE {
        let byte = |at: i32| (0..4).fold(0, |byte, x| byte << 2 | palette_index(4 * at + x, y));
        // Each row begins with its filter, which is none.
        pixels.write_all(&Vec::from_iter([0].into_iter().chain((0..SIZE / 4).map(byte))))?;
    }
    let [.., red, green, blue] = (club * COLOUR_STEP).to_be_bytes();
    let chunks = [
        // Two bits a pixel, with a palette.
        (b"IHDR", [&SIZE.to_be_bytes()[..], &SIZE.to_be_bytes(), &[2, 3, 0, 0, 0]].concat()),
        (b"PLTE", vec![0, 0, 0, red, green, blue, 255, 255, 255]),
        (b"tRNS", vec![0]),
        (b"IDAT", pixels.finish()?),
        (b"IEND", Vec::new()),
    ];
    let mut png = b"\x89PNG\r\n\x1a\n".to_vec();
    for (name, data) in chunks {
        let (body, mut crc) = ([&name[..], &data].concat(), Crc::new());
        crc.update(&body);
        png.extend(
            [&(data.len() as u32).to_be_bytes()[..], &body, &crc.sum().to_be_bytes()].concat(),
        );
    }
    Ok(png)
}

/// 0 is transparent, 1 the club's colour and 2 white.
fn palette_index(x: i32, y: i32) -> u8 {
    // In half pixels from the centre.
    let [x, y] = [x, y].map(|at| 2 * at + 1 - SIZE);
    let is_within = |radius: i32| x * x + y * y <= radius * radius;
    u8::from(is_within(SIZE)) + u8::from(is_within(SIZE - 8) && (x + y).abs() < SIZE / 4)
}
