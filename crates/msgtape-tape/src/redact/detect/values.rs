//! What a value looks like: random, a word, a stand-in or source code.

/// Whole values that are a keyword, a type, or the default of every tutorial.
const NOT_SECRETS: &str = "admin any bearer bool boolean bytes changeme dummy empty example false \
    guest hidden invalid masked missing mysql name none null number object optional pass passwd \
    password postgres redacted required root secret sensitive string test text token true \
    undefined unknown unset user username value varchar";

/// Words that only a stand-in has.
const STAND_IN_WORDS: &str = "your here example placeholder changeme replace insert todo";

pub fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

pub fn has_digit(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit())
}

pub fn has_letter(value: &str) -> bool {
    value.chars().any(char::is_alphabetic)
}

/// The words and numbers of a name, in any spelling: `awsS3_APIKey` is `aws S 3 API Key`.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).flat_map(|mut run| {
        std::iter::from_fn(move || {
            let bytes = run.as_bytes();
            let starts_a_word = |&at: &usize| {
                let (before, this) = (bytes[at - 1], bytes[at]);
                let before_lower = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
                before.is_ascii_digit() != this.is_ascii_digit()
                    || (this.is_ascii_uppercase() && (before.is_ascii_lowercase() || before_lower))
            };
            let word;
            (word, run) = run.split_at((1..run.len()).find(starts_a_word).unwrap_or(run.len()));
            (!word.is_empty()).then_some(word)
        })
    })
}

/// Whether it changes between digits, small letters and capitals more often than names do.
pub fn is_scrambled(value: &str) -> bool {
    let runs = value.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| !run.is_empty());
    let length = value.bytes().filter(u8::is_ascii_alphanumeric).count();
    let usual_word = if length >= 20 && has_digit(value) { 4 } else { 3 };
    length >= 6 && (words(value).count() - runs.count()) * usual_word >= length
}

/// Whether it is scrambled, or mostly cannot be pronounced.
pub fn is_random(value: &str) -> bool {
    let is_pronounced = |word: &&str| {
        let consonants = || word.split(|c| "aeiouyAEIOUY".contains(c));
        word.len() >= 3 && consonants().count() > 1 && consonants().all(|run| run.len() < 5)
    };
    let pronounced: usize = words(value).filter(is_pronounced).map(str::len).sum();
    let length: usize = words(value).map(str::len).sum();
    is_scrambled(value) || (length >= 8 && pronounced * 5 < length * 3)
}

/// Whether it has a random stretch that is too long for a file's name or a ticket's number.
pub fn has_random_run(value: &str) -> bool {
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    runs.any(|run| run.len() >= 12 && has_letter(run) && is_random(run))
        || (value.len() >= 20 && !value.contains(['.', ' ']) && is_scrambled(value))
}

/// Whether it is a template's slot, a mask, or a request to fill something in.
pub fn is_stand_in(value: &str) -> bool {
    let has_any = |marks: &[&str]| marks.iter().any(|mark| value.contains(mark));
    let is_variable = value.strip_prefix(['$', '%']).is_some_and(|name| {
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_%:.->".contains(c);
        name.starts_with(['(', '{']) || (name.chars().all(is_name) && !is_scrambled(name))
    });
    let is_spelled_out = || {
        value.starts_with(['<', '{', '[', '('])
            || has_any(&["xxxx", "XXXX", "#{"])
            || words(value).any(|word| is_in(STAND_IN_WORDS, word))
    };
    value.is_empty()
        || is_variable
        || is_in(NOT_SECRETS, value)
        || has_any(&["{{", "${", "***", "required|", "nullable|", "...", "…", "•••"])
        || (is_spelled_out() && !is_scrambled(value))
}

/// Whether it says where a secret is, and is none itself.
pub fn is_location(value: &str) -> bool {
    let is_path = ["/", "./", "../", "~/", "C:\\"].iter().any(|start| value.starts_with(start));
    value.contains("://") || value.starts_with("arn:") || (is_path && !is_scrambled(value))
}

/// Whether a value is unlikely to be in a text by chance, and so can be looked for everywhere.
pub fn stands_out(value: &str) -> bool {
    let is_odd = |c: char| !c.is_alphabetic() && !" _-.".contains(c);
    let is_constant =
        value.bytes().all(|byte| byte.is_ascii_uppercase() || b"_<>[]".contains(&byte))
            && (value.contains('_') || value.len() < 16);
    !is_constant && value.len() >= if has_letter(value) && value.contains(is_odd) { 7 } else { 12 }
}

/// Whether a string with a key's shape has none of the marks of a made-up one.
pub fn is_convincing(key: &str) -> bool {
    const MARKS: [&str; 9] = [
        "example",
        "your",
        "xxxx",
        "dummy",
        "placeholder",
        "fake",
        "a1b2c3",
        "abc123",
        // The payload of the JWT that tutorials show.
        "eyjzdwiioiixmjm0nty3odkw",
    ];
    let lower = key.to_ascii_lowercase();
    let steps_by = |step: u8| {
        let is_run = |run: &[u8]| run.windows(2).all(|pair| pair[1] == pair[0].wrapping_add(step));
        lower.as_bytes().windows(6).any(is_run)
    };
    let mut tail: Vec<u8> = key.bytes().rev().take(16).collect();
    let length = tail.len();
    tail.sort_unstable();
    tail.dedup();
    !MARKS.iter().any(|mark| lower.contains(mark))
        && !steps_by(0)
        && !steps_by(1)
        && tail.len() * 3 >= length
        && is_random(super::last(key, 32))
}
