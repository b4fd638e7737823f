//! Matches a word in any letter case, with or without accents.
//!
//! The engines' collations disagree on letters such as ø and ł, and SQLite has none. But all have
//! regular expressions, so a word becomes a pattern that lists every spelling of each letter.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Letters that Unicode does not take apart, and what is typed for them.
const STAND_INS: [(&str, &str); 13] = [
    ("ø", "o"),
    ("łŀ", "l"),
    ("đð", "d"),
    ("ħ", "h"),
    ("ı", "i"),
    ("ŧ", "t"),
    ("ə", "e"),
    ("ς", "σ"),
    ("ß", "ss"),
    ("æ", "ae"),
    ("œ", "oe"),
    ("þ", "th"),
    ("’´`", "'"),
];
/// Latin, Greek, Cyrillic, Armenian, and the typographer's apostrophe.
const ALPHABETS: [std::ops::RangeInclusive<char>; 3] =
    ['!'..='\u{58f}', '\u{1e00}'..='\u{1fff}', '’'..='’'];
/// Accents that a name has as characters of their own.
const ACCENTS: &str = "[\u{300}-\u{36f}]*";

/// The characters that fold to each text.
static SPELLINGS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let mut spellings = BTreeMap::<_, String>::new();
    for letter in ALPHABETS.into_iter().flatten() {
        spellings.entry(fold(letter)).or_default().push_str(&escaped(letter));
    }
    spellings
});

/// The different words of a search, in lower case and without accents. The longest comes first.
pub fn words(search: &str) -> Vec<String> {
    let words = search.split(|it: char| it.is_whitespace() || it == '-');
    let mut words = Vec::from_iter(words.map(|word| String::from_iter(word.chars().map(fold))));
    words.retain(|word| !word.is_empty());
    words.sort_by(|one, other| other.len().cmp(&one.len()).then_with(|| one.cmp(other)));
    words.dedup();
    words
}

/// A case-sensitive pattern for one of [`words`], in the syntax that PCRE, ICU and Rust share.
pub fn pattern(word: &str) -> String {
    let class = |letter: char| match SPELLINGS.get(&letter.to_string()) {
        Some(all) => format!("[{all}]{ACCENTS}"),
        None => escaped(letter),
    };
    let (mut pattern, mut letters) = (String::new(), word.chars().peekable());
    while let Some(letter) = letters.next() {
        let pair = letters.peek().map(|next| format!("{letter}{next}"));
        let ligatures = pair.and_then(|pair| SPELLINGS.get(&pair));
        pattern += &match ligatures.and_then(|all| Some((all, letters.next()?))) {
            Some((all, next)) => format!("(?:{}{}|[{all}])", class(letter), class(next)),
            None => class(letter),
        };
    }
    pattern
}

/// Other scripts stay as they are, because their marks are more than accents.
fn fold(letter: char) -> String {
    if !ALPHABETS.iter().any(|alphabet| alphabet.contains(&letter)) {
        return letter.into();
    }
    let bare = letter.to_lowercase().nfd().filter(|it| !is_combining_mark(*it));
    let typed = |letter: char| match STAND_INS.iter().find(|(all, _)| all.contains(letter)) {
        Some((_, stand_in)) => (*stand_in).to_owned(),
        None => letter.into(),
    };
    bare.map(typed).collect()
}

fn escaped(letter: char) -> String {
    match letter {
        _ if letter.is_alphanumeric() => letter.into(),
        _ => format!("\\x{{{:x}}}", u32::from(letter)),
    }
}
