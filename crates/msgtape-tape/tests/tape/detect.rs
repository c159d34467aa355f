//! What looks like a secret with nothing known beforehand, and what does not.

use msgtape_protocol::json::quote;
use msgtape_tape::redact::Redactor;
use proptest::prelude::*;

const WORDS: [&str; 7] = [
    "hunter2",
    "Summer2024!",
    "tr0ub4dor&3",
    "p@ss/w#rd?1,x",
    "Xk9(mP2$vL",
    "blue-horse-staple",
    "sunshine",
];

/// Built at run time, so that no secret scanner takes this file for a leak.
fn random(seed: u64, alphabet: &str, length: usize) -> String {
    let next = |state: &u64| {
        Some(state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407))
    };
    let states = std::iter::successors(Some(seed), next).skip(2).take(length);
    states
        .map(|state| char::from(alphabet.as_bytes()[(state >> 33) as usize % alphabet.len()]))
        .collect()
}

fn base62(seed: u64, length: usize) -> String {
    random(seed, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", length)
}

/// The texts that are not hidden as expected, as they are and inside JSON.
fn wrong(cases: impl IntoIterator<Item = (String, String)>) -> Vec<String> {
    let redactor = Redactor::default();
    let cases = cases
        .into_iter()
        .flat_map(|(text, expected)| [(quote(&text), quote(&expected)), (text, expected)]);
    let hidden = cases.map(|(text, expected)| (redactor.hide(&text).into_owned(), expected));
    hidden.filter(|(hidden, expected)| hidden != expected).map(|(hidden, _)| hidden).collect()
}

#[test]
fn secrets_are_found_in_the_forms_that_tools_print() {
    let forms = include_str!("secrets.txt").lines().filter(|line| !line.starts_with('#'));
    let cases = forms.zip(0..).flat_map(|(form, seed)| {
        let form = form.replace("\\n", "\n").replace("ESC", "\x1b");
        let keys = [base62(seed, 40), base62(seed, 24), random(seed, "0123456789abcdef", 32)];
        let (slot, values) = if form.contains("<key>") {
            ("<key>", keys.to_vec())
        } else {
            ("<word>", WORDS.map(String::from).to_vec())
        };
        values
            .into_iter()
            .map(move |value| (form.replace(slot, &value), form.replace(slot, "REDACTED")))
    });
    assert_eq!(wrong(cases), [""; 0]);
}

#[test]
fn a_prefix_marks_a_key_also_after_a_colour_code() {
    let prefixes = [
        "npm_",
        "hf_",
        "ghp_",
        "glpat-",
        "sk-proj-",
        "xoxb-",
        "pypi-Ag",
        "dckr_pat_",
        "hvs.",
        "AIza",
    ];
    let cases = prefixes.into_iter().zip(0..).flat_map(|(prefix, seed)| {
        let key = format!("{prefix}{}", base62(seed, 44));
        ["It is {}.", "\x1b[32m{}\x1b[0m", "a\n{}"]
            .map(|form| (form.replace("{}", &key), form.replace("{}", "REDACTED")))
    });
    assert_eq!(wrong(cases), [""; 0]);
}

#[test]
fn a_private_key_is_found_behind_line_numbers_and_a_diffs_marks() {
    let key = |lines: [&str; 3]| {
        let armour = |word| format!("-----{word} RSA PRIVATE KEY-----");
        [vec![armour("BEGIN")], lines.map(String::from).to_vec(), vec![armour("END")]].concat()
    };
    let (real, hidden) = (key([&base62(1, 64), &base62(2, 64), "k3Jd8w=="]), key(["REDACTED"; 3]));
    let marks = ["", "+", "-", "> ", "     #\t", "  #→", "keys/id_rsa:#:", "\x1b[32m+"];
    let cases = marks.into_iter().flat_map(|mark| {
        let print = move |lines: &[String]| -> String {
            lines
                .iter()
                .zip(8..)
                .map(|(line, nth)| format!("{}{line}\n", mark.replace('#', &nth.to_string())))
                .collect()
        };
        // Whole, as `head` prints it, and as `tail` does.
        [0..5, 0..3, 1..5].map(|lines| (print(&real[lines.clone()]), print(&hidden[lines])))
    });
    assert_eq!(wrong(cases), [""; 0]);
}

#[test]
fn prose_marks_a_secret_that_is_no_word() {
    let cases = [
        ("The password is hunter2.", "The password is REDACTED."),
        ("PASSPHRASE=correct horse battery staple\nA=1", "PASSPHRASE=REDACTED\nA=1"),
        ("password = \"correct horse\"", "password = \"REDACTED\""),
    ];
    assert_eq!(wrong(cases.map(|(text, hidden)| (text.into(), hidden.into()))), [""; 0]);
}

#[test]
fn code_and_prose_are_left_alone() {
    let texts = [
        "password = get_password()",
        "self.password = password",
        "\"password\": \"Password must be at least 8 characters\",",
        "def login(user,password,host):\n    connect(user,password2,host)",
        "os.getenv(\"DB_PASSWORD\", \"\"); token = options.authToken || '';",
        "'password' => 'required|min:8|confirmed', PublicKeyToken=b77a5c561934e089",
        "connect('db1.example.com', 'utf8mb4'); jwt.sign(claims, key, { algorithm: 'HS256' })",
        "<label for=\"password\">Password</label>",
        "token = base64.b64decode(header[7:])",
        "connect(user=user, password=db_pw)",
        "api_key=os.environ[\"API_KEY\"],",
        "SECRET_KEY = env(\"SECRET_KEY\")",
        "const token = await getToken(); const apiKey = process.env.API_KEY;",
        "pub password: Option<String>,\n    secret: &str,\n    token: Token,",
        "password: SecretStr\nsecret: Uint8Array;",
        "if password == stored and token != other: pass",
        "password: ${{ secrets.DB_PASSWORD }}\nDB_PASSWORD=${DB_PASSWORD}\nAPI_KEY=$KEY",
        "API_KEY=<your key>\nTOKEN=your-token-here\nPASSWORD=\nSECRET=********",
        "\"password\": \"Enter your password\", \"token_type\": \"bearer\"",
        "{\"max_tokens\": 1024000, \"key\": \"user_settings\", \"next_page_token\": \"k3Jd82mQx0LpZ7w1\"}",
        "--- PASS: TestParse2 (0.00s)\nPASS src/app2.test.ts",
        "PWD=/home/ann/project1\nPASSWORD_FILE=/run/secrets/db1\nsecretName: shop-tls-2024",
        "Enter the password: it must have 8 characters. The password is required.",
        "  --password PASSWORD   the password\nmysql -u root -p shop\nmkdir -p a/b1",
        "postgres://postgres:postgres@localhost, ssh://git@host/repo, https://host:8080/@ann",
        "docker://python:3.12@sha256:4fda38988f2939fa6ea9cdefcf120693e10ef491",
        "https://a.test/?key=PROJ-1234 https://a.test/?key=reports/2024-01.csv&page=2",
        "a task-oriented-dialogue-system-2000, hf_hub_download and npm_package_version",
        "def read(self, pwd=None):\npass force_zip64, or use the --username and --password options",
        "let secret = [0x42u8; 32];\nlet secret = ClientExtensions {\npsk: &[u8],",
        "GIT_COMMIT=4fda38988f2939fa6ea9cdefcf120693e10ef491",
        "commit 4fda38988f2939fa6ea9cdefcf120693e10ef491 Fix the token",
    ];
    assert_eq!(wrong(texts.map(|text| (text.into(), text.into()))), [""; 0]);
}

proptest! {
    #![proptest_config(testkit::generate::config(512))]

    #[test]
    fn spans_are_ordered_and_whole_in_any_text(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "password", "key", "=", ": ", "\"", "'", "\\", "\\u00e9", "n", "\n", " ", "é", "→", "\x1b[1m", "\x1b", "://", "@", ":",
            "k3Jd82mQx0LpZ7w1", "sk-ant-", "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----", "value", "REDACTED", " -> ", ">",
        ]), 0..24),
    ) {
        let text = pieces.concat();
        let spans = Redactor::default().spans(&text);
        prop_assert!(spans.iter().all(|span| text.get(span.clone()).is_some_and(|it| !it.is_empty())));
        prop_assert!(spans.windows(2).all(|pair| pair[0].end <= pair[1].start));
    }
}
