//! Finds a password or a key that code passes by position, as in `connect("ann", "Tr0ub4dor")`.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::values::{has_digit, has_random_run, is_in, is_location, is_stand_in, words};
use super::{Found, Secret, first, leading, literals, span_of};

/// How the names of such calls end, so that one entry covers both `connect` and `getConnection`.
const CALLS: &str = "onnect( onnection( mysqli( PDO( redential( redentials( ogin( ogon( uth( \
    uthenticate( bind( sign( verify( Hmac( hmac.new( jwt.encode( jwt.decode( Fernet( SecretKeySpec( \
    []byte( twilio( Sequelize( Database( Pool( Redis( SMTP( FTP( Client( SecureString assword)";

/// How much of the line after a call's name is read.
const REACH: usize = 300;

static CALL: LazyLock<AhoCorasick> = LazyLock::new(|| literals(CALLS.split(' ')));

pub fn find(text: &str, found: &mut Found) {
    let mut done = 0;
    for call in CALL.find_iter(text) {
        if call.start() < done {
            continue;
        }
        let line = leading(first(&text[call.end()..], REACH), |c| c != '\n');
        done = call.end() + line.len();
        let quoted = line.split(['"', '\'']).skip(1).step_by(2);
        let closed = quoted.filter(|value| span_of(text, value).end < done);
        let secrets = closed.filter(|value| looks_secret(value));
        found.extend(secrets.map(|value| (span_of(text, value), Secret::Credential)));
    }
}

/// Whether it is random, or mixes digits with capitals or symbols as chosen passwords do.
fn looks_secret(value: &str) -> bool {
    let has = |passes: fn(char) -> bool| value.contains(passes);
    let stem = value.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_word_and_number = value.len() >= stem.len() + 2 && stem.chars().all(char::is_alphabetic);
    let is_chosen = has_digit(value)
        && has(char::is_lowercase)
        && (has(char::is_uppercase) || has(|c| "!#$%&*".contains(c)) || is_word_and_number)
        && !has(|c| "./:=(".contains(c))
        && !words(value).any(|word| is_in("auth oauth sha hmac utf", word));
    value.len() >= 8
        && !has(|c| c.is_whitespace() || c == '\\')
        && (is_chosen || has_random_run(value))
        && !is_stand_in(value)
        && !is_location(value)
}
