//! Invented names. Some have accents, apostrophes or ampersands, as real ones do.

use fastrand::Rng;

const TOWN_STARTS: [&str; 24] = [
    "Alder", "Brack", "Cinder", "Dunner", "Elver", "Fallow", "Glimmer", "Harrow", "Isen", "Järn",
    "Kestrel", "Lark", "Marrow", "Nettle", "Østen", "Pebble", "Quill", "Rowan", "Sorrel",
    "Thistle", "Umber", "Vesper", "Wicker", "Yarrow",
];
const TOWN_ENDS: [&str; 12] = [
    "wick", "mouth", "fjord", "bury", "haven", "stead", "holm", "gate", "mere", "by", "vale",
    "ness",
];
const CLUB_KINDS: [&str; 8] =
    ["United", "Rovers", "Athletic", "City", "Wanderers", "Town", "Albion", "& District"];

const FIRST_NAMES: [&str; 20] = [
    "Aron", "Bálint", "Cai", "Dario", "Emeka", "Finn", "Goran", "Hugo", "Idris", "João", "Kenji",
    "Łukasz", "Mats", "Noé", "Omar", "Pavel", "Rui", "Søren", "Tomás", "Yusuf",
];
const SURNAME_STARTS: [&str; 14] = [
    "Bram", "Cald", "D'Arv", "Ferr", "Grön", "Halv", "Kov", "Lind", "Mor", "O'Tarr", "Pell", "Šim",
    "Tav", "Wint",
];
const SURNAME_ENDS: [&str; 8] = ["ander", "ecki", "ello", "ington", "oux", "quist", "ovar", "udo"];

/// Every club name, shuffled so that no town comes twice before all have come once.
pub fn clubs(rng: &mut Rng) -> impl Iterator<Item = String> + use<> {
    let mut towns: Vec<_> =
        TOWN_STARTS.iter().flat_map(|start| TOWN_ENDS.map(|end| format!("{start}{end}"))).collect();
    rng.shuffle(&mut towns);
    (0..towns.len() * CLUB_KINDS.len()).map(move |index| {
        let (round, town) = (index / towns.len(), index % towns.len());
        format!("{} {}", towns[town], CLUB_KINDS[(round + town) % CLUB_KINDS.len()])
    })
}

pub fn town(club: &str) -> &str {
    club.split_once(' ').map_or(club, |(town, _)| town)
}

pub fn player(rng: &mut Rng) -> String {
    let mut pick = |names: &[&'static str]| names[usize::from(rng.u8(..names.len() as u8))];
    format!("{} {}{}", pick(&FIRST_NAMES), pick(&SURNAME_STARTS), pick(&SURNAME_ENDS))
}
