//! Finds the secrets and account ids that only their place in a command, header or address marks.

use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use regex::bytes::{Regex, RegexBuilder};

use super::Secret::{AccountId, Credential, UrlCredential};
use super::values::{has_digit, has_letter, has_random_run, is_location, is_random, is_stand_in};
use super::{Found, Secret};

/// A pattern whose groups are secret. It is compiled and run only if a text has one of its `cues`.
struct Context {
    cues: &'static [&'static str],
    pattern: &'static str,
    kind: Secret,
    confirm: fn(&str) -> bool,
}

const fn context(kind: Secret, cues: &'static [&'static str], pattern: &'static str) -> Context {
    Context { cues, pattern, kind, confirm: |_| true }
}

/// `WORD` stands for a shell's word, with quotes or without.
const WORD: &str = r#"(?:'([^'\n]{4,200})'|"([^"\n]{4,200})"|([^\s'"`-][^\s'"`]{3,}))"#;

const CONTEXTS: [Context; 41] = [
    Context {
        confirm: |token| has_digit(token) || has_random_run(token),
        ..context(Credential, &["Bearer ", "bearer "], r"[Bb]earer ([\w.~+/|:-]{11,}[\w~+/-]=*)")
    },
    Context {
        confirm: |token| has_digit(token) || token.ends_with('=') || has_random_run(token),
        ..context(
            Credential,
            &["uthorization", "UTHORIZATION"],
            r#"(?i)authorization["'\]]{0,2} ?[:=,] ?\[?["']?[a-z-]{3,12} ([\w.~+/|:-]{7,}[\w~+/-]=*)"#,
        )
    },
    Context {
        confirm: has_random_run,
        ..context(
            Credential,
            &["ookie: ", "ookie\": ", "--cookie"],
            r#"(?:ookie"?:? ['"]?|; )[\w.-]+=([^\s;'"]{12,})"#,
        )
    },
    context(
        Credential,
        &["curl "],
        r#"curl (?:[^\n]|\\\n){0,400}?(?:-u ?|--user[ =])['"]?[\w.@+-]*:([^\s'"]{4,})"#,
    ),
    Context {
        confirm: has_random_run,
        ..context(Credential, &["curl "], r#"(?:-u |--user[ =])['"]?([\w.-]{16,}):[\s'"]"#)
    },
    context(
        Credential,
        &["mysql", "mariadb"],
        r"(?:mysql|mariadb)\w* (?:[^\n|;&]{0,200}? )?-pWORD",
    ),
    context(
        Credential,
        &["sshpass", " login ", "mongo"],
        r"(?:sshpass|(?:docker|podman|az|oc|cf|registry) login|\bmongo(?:sh|dump|restore)? -\S+) (?:[^\n|;&]{0,200}? )?-p ?WORD",
    ),
    context(Credential, &["redis-cli"], r"redis-cli (?:[^\n|;&]{0,200}? )?-a WORD"),
    context(
        Credential,
        &["--password-stdin", "--with-token", "sudo -S"],
        r"echo (?:-n )?WORD ?\|[^\n]{0,200}(?:--password-stdin|--with-token|sudo -S)",
    ),
    context(
        Credential,
        &["IDENTIFIED ", "identified ", "PASSWORD '", "password '"],
        r"(?i)(?:identified (?:with \w+ )?by|(?:with|encrypted|login) password) '([^'\n]{4,200})'",
    ),
    context(
        Credential,
        &["Auth(", "auth=(", "login("],
        r#"(?:Auth|auth=|login)\(["'][^"'\n]*["'], ?["']([^"'\n]{4,200})["']"#,
    ),
    context(
        Credential,
        &["ldapsearch", "ldapadd", "ldapmodify", "sqlcmd", "htpasswd"],
        r"(?:ldap\w+ (?:[^\n|;&]{0,200}? )?-w|sqlcmd (?:[^\n|;&]{0,200}? )?-P|htpasswd -[a-zB]*b[a-zB]* \S+ \S+) WORD",
    ),
    context(Credential, &["lftp "], r"lftp (?:[^\n|;&]{0,200}? )?-u [\w.@-]+,WORD"),
    // Commands and settings that take a password by position
    context(
        Credential,
        &[
            "-keychain ",
            "rabbitmqctl ",
            "mc alias ",
            "nuget push",
            "codecov",
            "smbclient",
            "net use",
        ],
        r"(?:-keychain -p|rabbitmqctl (?:add_user|change_password) \S+|mc alias set \S+ \S+ \S+|nuget push [^\n]{0,200}?-k|codecov[^\n]{0,100}? -t|net user \S+) WORD|smbclient [^\n]{0,200}?-U ?[\w\\/.-]+%WORD",
    ),
    context(
        Credential,
        &["chpasswd", "stats auth", "sqlplus", "expdp", "impdp"],
        r#"\w:([^\s'"]{4,})['"]? ?\| ?(?:sudo )?chpasswd|stats auth\s+\w+:(\S{4,})|(?:sqlplus|expdp|impdp) (?:-\w+ )?\w+/([^\s@]{4,})"#,
    ),
    // Network devices
    context(
        Credential,
        &["snmp-server ", "ocommunity ", "password 0 ", "secret 0 ", "password 7 "],
        r#"(?:snmp-server community|r[ow]community|(?:password|secret) [07]) ([^\s"]{6,})"#,
    ),
    context(
        Credential,
        &["OpenVPN Static key"],
        r"BEGIN OpenVPN Static key V1-+\s+([0-9a-f\s]{31,}[0-9a-f])",
    ),
    // Terraform's variables, .NET's settings and Bundler's credentials
    context(
        Credential,
        &["variable \"", "\"Jwt", "BUNDLE_"],
        r#"variable "\w*(?:password|secret|token|_key)" \{[^}]{0,300}?default\s*= "([^"\n]{6,})"|"Jwt\w*": ?\{[^}]{0,200}?"Key": ?"([^"\n]{6,})"|BUNDLE_\w+__\w+: "?([^\s":]*:[^\s"/]{6,})"#,
    ),
    // Prefixes that are too rare for the search in `shapes`
    Context {
        confirm: has_random_run,
        ..context(
            Credential,
            &["sqp_", "sqa_", "squ_", "oy2"],
            r"\b(sq[pau]_[0-9a-f]{40}|oy2[a-z0-9]{43})\b",
        )
    },
    // A generated password on the line after its label
    Context {
        confirm: has_random_run,
        ..context(
            Credential,
            &["assword for ", "assword is"],
            r#"(?m)assword (?:for |is)[^\n]{0,120}:\s+([^\s"]{12,})(?:"|\r?$)"#,
        )
    },
    context(
        Credential,
        &["jwt.sign(", "jwt.verify(", "jwt.encode(", "jwt.decode(", "\"-p"],
        r#"jwt\.\w+\((?:\{[^\n]{0,200}?\}|\w+), ?['"]([^'"\n]{6,})['"]|"(?:mysql|mariadb)\w*",[^\n]{0,200}?"-p([^"\n]{4,})""#,
    ),
    // An account in notes, as in `login: ann@example.com / Tr0ub4dor`
    Context {
        confirm: |value| has_digit(value) && has_letter(value) && !value.contains('/'),
        ..context(
            Credential,
            &["ogin: ", "redentials: ", "reds: ", "admin / "],
            r#"(?:(?:ogin|redentials|reds): [\w.@+-]+|admin) / ([^\s"]{6,})"#,
        )
    },
    // Telegram's bots, and wallets in Hardhat's settings
    context(
        Credential,
        &[":AA", "accounts: ["],
        r#"\d{8}:(AA[\w-]{33})|accounts: \[\s*["'](0x[0-9a-fA-F]{64})"#,
    ),
    context(
        UrlCredential,
        &["infura.io/", "alchemy.com/", "quiknode.pro/"],
        r"(?:infura\.io/(?:ws/)?v3|alchemy\.com/v2|quiknode\.pro)/([\w-]{20,})",
    ),
    // PgBouncer's list of users
    context(Credential, &["userlist"], r#"(?m)^"\w+" "([^"\n]{4,})"\r?$"#),
    // Every value of a Kubernetes secret
    Context {
        confirm: |value| value.len() % 4 == 0 && is_random(value),
        ..context(
            Credential,
            &["kind: Secret", "\"kind\": \"Secret\"", "\"kind\":\"Secret\"", "type: Opaque"],
            r#"(?m): ?"([A-Za-z0-9+/]{10,}=*)"|: ([A-Za-z0-9+/]{10,}=*)\r?$"#,
        )
    },
    // The line after a command that prints a secret and nothing else
    Context {
        confirm: |value| is_random(value) || (has_digit(value) && has_letter(value)),
        ..context(
            Credential,
            &[
                "base64 -d",
                "base64 --decode",
                "-raw ",
                "-field=",
                "printenv ",
                "echo $",
                "auth token",
                "access-token",
                "get-login-password",
                "op read ",
                "$ cat ",
                "openssl rand",
            ],
            r#"(?im)(?:(?:passw|secret|token)[^\n]{0,200}base64 -(?:d|-decode)|(?:-raw |-field=|printenv |echo \$|op read |\$ cat )\S*(?:passw|secret|token|key)|openssl rand|auth token|access-token|get-login-password)[^\n]{0,100}\n([^\s"]{8,})(?:"|\r?$)"#,
        )
    },
    context(Credential, &["random_password"], r#""(?:result|bcrypt_hash)": ?"([^"\n]{8,})""#),
    // What Azure's command and Terraform's state say of a secret
    Context {
        confirm: has_random_run,
        ..context(
            Credential,
            &["\"keyName\"", ".vault.azure.net", "\"sensitive\": true"],
            r#""value": ?"([^"\s]{12,})""#,
        )
    },
    // .pgpass, Go's MySQL driver and Oracle's JDBC driver
    context(
        Credential,
        &[":543", ":6432:", ":*:"],
        r#"[\w*]:(?:543\d|6432|\*):[\w*-]+:[\w.@*-]+:([^\s"]{4,})"#,
    ),
    context(
        UrlCredential,
        &["@tcp(", "jdbc:oracle"],
        r#"\w:([^\s'"]{4,200})@tcp\(|jdbc:oracle:\w+:\w+/([^\s'"]{4,200})@"#,
    ),
    // Hashes in /etc/shadow and .htpasswd
    context(
        Credential,
        &["$2a$", "$2b$", "$2y$", "$6$", "$y$", "$apr1$"],
        r"(\$(?:2[aby]|6|y|apr1)\$[\w./$=]{20,})",
    ),
    // A secret key beside its id, as in AWS's credentials.csv
    context(
        Credential,
        &["AKIA", "ASIA"],
        r#"A[KS]IA[A-Z0-9]{16}(?:[^\n]{0,80}?)[\s,;:|"']+([A-Za-z0-9+/]{40})(?:[^\w+/=]|$)"#,
    ),
    context(Credential, &["SecureString"], r#""SecureString",\s*"Value": ?"([^"\n]{4,})""#),
    context(
        UrlCredential,
        &["hooks.slack.com", "/api/webhooks/", "telegram.org"],
        r"(?:hooks\.slack\.com/\w+/\w+/\w+/|/api/webhooks/\d+/|telegram\.org/bot\d+:)([\w-]{16,})",
    ),
    Context {
        confirm: has_random_run,
        ..context(
            UrlCredential,
            &["sig=", "ignature=", "appid="],
            r"[?&](?:[\w-]+-)?(?:sig|[Ss]ignature|appid)=([\w%+/=.~-]{16,})",
        )
    },
    context(
        AccountId,
        &["arn:aws", "arn%3"],
        r"arn(?::|%3[Aa])aws[a-z-]*(?:(?::|%3[Aa])[a-z0-9-]*){2}(?::|%3[Aa])(\d{12})",
    ),
    context(AccountId, &[".dkr.ecr."], r"\b(\d{12})\.dkr\.ecr\."),
    context(
        AccountId,
        &["guardrail"],
        r#"(?::|%3[Aa])guardrail(?:/|%2[Ff])([a-z0-9]{6,})|guardrail[_-]?[Ii]d(?:entifier)?["']? ?[:=] ?["']([a-z0-9]{6,})["']"#,
    ),
    context(
        AccountId,
        &["/locations/", "onsumer", "?project="],
        r#"projects/([a-z0-9][a-z0-9.:-]{3,})/locations/|onsumer["': ]+projects?[/:_a-z]*[/:]([a-z0-9-]{6,})|google\.com/\S*\?project=([a-z0-9-]{6,})"#,
    ),
    context(
        AccountId,
        &[".azure.com"],
        r"([A-Za-z0-9][A-Za-z0-9-]+)\.(?:services\.ai|openai|cognitiveservices)\.azure\.com",
    ),
];

/// The search for every cue, and each cue's text.
static CUES: LazyLock<(AhoCorasick, Vec<&str>)> = LazyLock::new(|| {
    let mut cues: Vec<&str> = CONTEXTS.iter().flat_map(|context| context.cues).copied().collect();
    cues.sort_unstable();
    cues.dedup();
    // There are too many for a vectorised search, and of the others a DFA is the fastest.
    let mut builder = AhoCorasick::builder();
    builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::DFA));
    (builder.build(&cues).expect("the cues are few"), cues)
});

static COMPILED: [OnceLock<Regex>; CONTEXTS.len()] = [const { OnceLock::new() }; CONTEXTS.len()];

pub fn find(text: &str, found: &mut Found) {
    let (search, cues) = &*CUES;
    let mut seen = Vec::new();
    for cue in search.find_iter(text).map(|hit| cues[hit.pattern().as_usize()]) {
        if !seen.contains(&cue) {
            seen.push(cue);
        }
    }
    for (context, compiled) in CONTEXTS.iter().zip(&COMPILED) {
        if !seen.iter().any(|cue| context.cues.contains(cue)) {
            continue;
        }
        for groups in compiled.get_or_init(|| context.compile()).captures_iter(text.as_bytes()) {
            let spans = groups.iter().skip(1).flatten().map(|group| group.range());
            let secrets =
                spans.filter(|span| text.get(span.clone()).is_some_and(|it| context.fits(it)));
            found.extend(secrets.map(|span| (span, context.kind)));
        }
    }
}

impl Context {
    fn compile(&self) -> Regex {
        let mut builder = RegexBuilder::new(&self.pattern.replace("WORD", WORD));
        builder.unicode(false).build().expect("the patterns are valid")
    }

    fn fits(&self, value: &str) -> bool {
        !is_stand_in(value) && !is_location(value) && (self.confirm)(value)
    }
}
