//! Tells random characters from words, by how many neighbours would be unusual in a word.

/// For each letter from `a`, those that often follow it in English and in code.
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxy",
    "aceijlorsuy",
    "acehiklmorstuy",
    "adeilorstu",
    "abcdefgiklmnopqrstvwxy",
    "aefilorstu",
    "aehilnorsu",
    "aeiort",
    "abcdefglmnoprstvxz",
    "aeou",
    "eils",
    "acdeilopstuy",
    "abdeimopstu",
    "acdefgiklnopstuv",
    "abcdfgiklmnoprstuvw",
    "adehiloprstuy",
    "u",
    "acdefgiklmnoprstuvy",
    "acefghiklmnopstuwy",
    "acdefhilmnoprstuwy",
    "abcefgilmnoprst",
    "aeio",
    "aehinors",
    "ceipt",
    "einpst",
    "e",
];

/// Counts of neighbouring characters. Two digits, or a separator, say nothing and are left out.
#[derive(Debug, Clone, Copy, Default)]
struct Neighbours {
    all: usize,
    unusual: usize,
}

/// Whether two strings are both random. About two neighbours in three are unusual in a random
/// string, and one in ten in a name such as `getUserName2`.
pub(super) fn are_scrambled(old: &str, new: &str) -> bool {
    let (ours, theirs) = (Neighbours::of(old), Neighbours::of(new));
    let is_word = |text: &str, neighbours: Neighbours| {
        !text.contains(|it: char| it.is_ascii_digit()) && neighbours.unusual * 8 < text.len()
    };
    let (all, unusual) = (ours.all + theirs.all, ours.unusual + theirs.unusual);
    let are_mostly_digits = all < old.len() - 1;
    let are_names = is_word(old, ours)
        || is_word(new, theirs)
        || (has_capitalised_words(old) && has_capitalised_words(new))
        || (old.len() < 12 && !is_mixed(old) && !is_mixed(new));
    unusual >= 4 && unusual * 3 >= all && !are_mostly_digits && !are_names
}

/// Whether one name, which may be short, looks random.
pub(super) fn is_scrambled(name: &str) -> bool {
    let Neighbours { all, unusual } = Neighbours::of(name);
    is_mixed(name) && unusual >= 2 && unusual * 3 >= all
}

/// Whether a third of it is such words, as in `toJSONString`, whose acronym looks random.
fn has_capitalised_words(text: &str) -> bool {
    let pieces = text.as_bytes().chunk_by(|a, b| a.is_ascii_alphabetic() && b.is_ascii_lowercase());
    let is_word = |piece: &&[u8]| {
        piece.len() >= 4
            && piece[0].is_ascii_uppercase()
            && piece.windows(2).all(|pair| often_follows(pair[0], pair[1]))
    };
    pieces.filter(is_word).map(<[u8]>::len).sum::<usize>() * 3 >= text.len()
}

/// Whether it has more than the letters of one word.
fn is_mixed(text: &str) -> bool {
    let rest = text.strip_prefix(|it: char| it.is_ascii_uppercase()).unwrap_or(text);
    !rest.bytes().all(|byte| byte.is_ascii_lowercase())
        && !text.bytes().all(|byte| byte.is_ascii_uppercase())
}

impl Neighbours {
    fn of(text: &str) -> Self {
        let (bytes, mut neighbours) = (text.as_bytes(), Self::default());
        let has_lower_case = bytes.iter().any(u8::is_ascii_lowercase);
        for (at, pair) in bytes.windows(2).enumerate() {
            if !pair.iter().all(u8::is_ascii_alphanumeric) || pair.iter().all(u8::is_ascii_digit) {
                continue;
            }
            let is_usual = match (pair[0], pair[1]) {
                (b'a'..=b'z', b'A'..=b'Z') => starts_word(&bytes[at + 1..]),
                (b'A'..=b'Z', b'A'..=b'Z') if has_lower_case => false,
                (first, second) => often_follows(first, second),
            };
            neighbours.all += 1;
            neighbours.unusual += usize::from(!is_usual);
        }
        neighbours
    }
}

/// Whether a capital starts a word, as in `getUser`.
fn starts_word(text: &[u8]) -> bool {
    matches!(text, [capital, second @ b'a'..=b'z', b'a'..=b'z', ..] if often_follows(*capital, *second))
}

fn often_follows(first: u8, second: u8) -> bool {
    first.is_ascii_alphabetic()
        && FOLLOWERS[usize::from(first.to_ascii_lowercase() - b'a')]
            .contains(char::from(second.to_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_64;

    use super::are_scrambled;

    #[test]
    fn hardly_any_pair_of_random_ids_is_taken_for_words() {
        let base62 = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
        let mut draws = (0u64..).map(|nth| xxh3_64(&nth.to_le_bytes()) as usize);
        for (letters, length, most) in
            [(36, 8, 120), (62, 8, 30), (36, 14, 2), (62, 14, 0), (36, 24, 0), (62, 24, 0)]
        {
            let mut id = || {
                String::from_iter(
                    draws.by_ref().take(length).map(|it| char::from(base62[it % letters])),
                )
            };
            let missed = (0..10_000).filter(|_| !are_scrambled(&id(), &id())).count();
            assert!(missed <= most, "{missed} of 10,000 with {length} of {letters} characters");
        }
    }
}
