//! What a variable's or a field's name says about its value.

use super::values::{self, has_digit, has_letter, has_random_run, is_in, is_random, words};

/// Each name that matters holds one of these.
pub const KEYWORDS: [&str; 15] = [
    "pass",
    "pw",
    "psk",
    "secret",
    "token",
    "key",
    "auth",
    "cred",
    "salt",
    "pepper",
    "mnemonic",
    "session",
    "cookie",
    "dockerconfig",
    "_pat",
];

/// Last words that only say which one it is, as in `DB_PASSWORD_PROD`.
const QUALIFIERS: &str = "b base data dev hex live local new old plain prod production raw stage staging str string v value";
/// Last words that make it something about a secret, as in `TOKEN_URL`.
const DESCRIPTIONS: &str = "arn at count digest dir endpoint file fingerprint header id ids length \
    name names path prefix ref sha sock time type uri url version";
/// Words that make a key or a token public.
const PUBLIC: &str =
    "cache continuation cursor foreign idempotency next page pagination partition pub public sort";
/// Words that make a key secret.
const KEY_KINDS: &str = "access account admin api app application auth client consumer deploy \
    encryption hmac jwt licence license master preshared private role secret service session \
    shared signing storage subscription webhook";

const PASSWORD_ENDINGS: [&str; 5] = ["password", "passwd", "passphrase", "passcode", "mnemonic"];
const PASSWORD_WORDS: &str =
    "bindpw dbpass keypass masterauth pass psk pw pwd requirepass rootpw sshpass storepass";
const TOKEN_ENDINGS: [&str; 7] =
    ["secret", "token", "apikey", "secretkey", "accesskey", "privatekey", "authkey"];
const HINTS: &str = "auth authorization cookie credential credentials creds dockerconfigjson key \
    keys password passwords pat pepper salt secret secrets session sessionid token tokens";

/// Whether a name says that its value is a hash, an id or something else that is no secret.
pub fn describes(name: &str) -> bool {
    const HASHES: &str = "checksum commit hash md pub public rev revision sha sum uuid";
    words(name).any(|word| is_in(HASHES, word))
        || words(name).last().is_some_and(|word| is_in(DESCRIPTIONS, word))
}

/// How much a name gives away.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Naming {
    /// A person chose the value, so it can be any word.
    Password,
    /// The value is a credential, unless it is short.
    Token,
    /// The name has other uses, as `key` has. Only a random value is a credential.
    Hint,
}

impl Naming {
    pub fn of(name: &str) -> Option<Self> {
        let mut words: Vec<String> = words(name).map(str::to_ascii_lowercase).collect();
        while words.len() > 1
            && words.pop_if(|word| is_in(QUALIFIERS, word) || has_digit(word)).is_some()
        {}
        let (last, before) = words.split_last()?;
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| last.ends_with(ending));
        let follows = |list| before.last().is_some_and(|word| is_in(list, word));
        if ends_in(&PASSWORD_ENDINGS) || is_in(PASSWORD_WORDS, last) {
            Some(Self::Password)
        } else if is_in("cookie set-cookie", name)
            || follows(PUBLIC)
            || name == "PublicKeyToken"
            || (is_in(DESCRIPTIONS, last) && !follows("secret") && name != "private_key_id")
        {
            None
        } else if (ends_in(&TOKEN_ENDINGS) && name != "token")
            || (last == "key" && follows(KEY_KINDS))
            || (is_in("auth credentials creds salt", last) && !before.is_empty())
        {
            Some(Self::Token)
        } else {
            let is_hint = |word: &String| is_in(HINTS, word) || word.ends_with("key");
            words.iter().any(is_hint).then_some(Self::Hint)
        }
    }

    /// Whether a value that is known to be data, and not code, is a secret under this name.
    pub fn fits(self, value: &str) -> bool {
        let fits = match self {
            Self::Password => value.len() >= if has_letter(value) { 4 } else { 6 },
            Self::Token if value.contains(' ') => {
                let is_phrase = value.split(' ').count() >= 3
                    && value.chars().all(|c| c.is_lowercase() || c == ' ')
                    && !words(value).any(|word| is_in("a an the is to of for not if", word));
                is_phrase || has_random_run(value)
            }
            Self::Token => {
                let is_mixed = has_digit(value) || is_random(value);
                has_letter(value) && value.len() >= if is_mixed { 7 } else { 11 }
            }
            Self::Hint => !value.contains(' ') && has_random_run(value),
        };
        fits && !values::is_stand_in(value) && !values::is_location(value)
    }
}
