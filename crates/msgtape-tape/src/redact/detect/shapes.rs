//! Finds the keys that services mark with a prefix.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::values::{has_random_run, is_random};
use super::{Found, Secret, leading, literals};

/// The prefixes, the fewest characters that follow, and which those are besides letters and digits.
const SHAPES: [(&str, usize, &str); 27] = [
    ("sk-ant-", 12, "_-"),
    ("sk-", 16, "_-"), // OpenAI, and many that follow it
    ("sk_live_ rk_live_ sk_test_ rk_test_", 16, ""), // Stripe
    ("whsec_", 24, "+/="), // Stripe and Svix webhooks
    ("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", 30, "_"), // GitHub
    ("glpat- glrt- gldt- glptt-", 20, "_-"), // GitLab
    ("xoxa- xoxb- xoxp- xoxr- xoxs- xoxe- xapp-", 20, "_-"), // Slack
    ("AKIA ASIA", 16, ""), // AWS key ids
    ("ABSK bedrock-api-key-", 60, "+/="), // Bedrock
    ("AIza", 35, "_-"), // Google
    ("ya29. 1//0", 30, "_-."), // Google OAuth
    ("GOCSPX-", 24, "_-"), // Google OAuth clients
    ("eyJ", 24, "_-."), // JWTs
    ("npm_ hf_ gsk_ r8_ xai- pplx-", 30, ""), // npm, and hosts of models
    ("pypi-Ag", 40, "_-"), // PyPI
    ("rubygems_ lin_api_ ntn_ sbp_", 36, ""), // RubyGems, Linear, Notion, Supabase
    ("dckr_pat_", 20, "_-"), // Docker Hub
    ("SG.", 40, "_-."), // SendGrid
    ("hvs. hvb.", 24, "_-"), // Vault
    ("dop_v1_ doo_v1_", 40, ""), // DigitalOcean
    ("shpat_ shpss_ dapi", 32, ""), // Shopify, Databricks
    ("glsa_ glc_ sntrys_ sntryu_", 32, "_+/="), // Grafana, Sentry
    ("ATATT3", 40, "_-="), // Atlassian
    ("tskey- PMAK-", 24, "-"), // Tailscale, Postman
    ("dp.st. dp.pt.", 40, "_-."), // Doppler
    ("AGE-SECRET-KEY-1", 50, ""), // age
    ("lsv2_", 32, "_"), // LangSmith
];

/// With at most 64 prefixes, the search is vectorised.
static PREFIX: LazyLock<(AhoCorasick, Vec<(usize, &str)>)> = LazyLock::new(|| {
    let each = SHAPES.iter().flat_map(|&(prefixes, shortest, others)| {
        prefixes.split(' ').map(move |prefix| (prefix, (shortest, others)))
    });
    let (prefixes, bodies): (Vec<_>, Vec<_>) = each.unzip();
    (literals(prefixes), bodies)
});

pub fn may_be_in(text: &str) -> bool {
    PREFIX.0.is_match(text)
}

pub fn find(text: &str, found: &mut Found) {
    let (prefixes, bodies) = &*PREFIX;
    let mut done = 0;
    for hit in prefixes.find_iter(text) {
        let prefix = &text[hit.range()];
        if hit.start() < done || !(prefix == "sk-ant-" || starts_a_word(&text[..hit.start()])) {
            continue;
        }
        let (shortest, others) = bodies[hit.pattern().as_usize()];
        let body = leading(&text[hit.end()..], |c| c.is_ascii_alphanumeric() || others.contains(c));
        let body = body.trim_end_matches('.');
        let is_key = body.len() >= shortest && is_key(prefix, body);
        // Reading a long run again for each prefix inside it would take quadratic time.
        if is_key || body.len() > 256 {
            done = hit.end() + body.len();
        }
        found.extend(is_key.then_some((hit.start()..done, Secret::KeyShape)));
    }
}

/// Whether it is more than a word or a name that starts like a key.
fn is_key(prefix: &str, body: &str) -> bool {
    match prefix {
        "sk-ant-" => true,
        "AKIA" | "ASIA" => body.len() == 16 && !body.contains(char::is_lowercase),
        "eyJ" => body.matches('.').count() >= 2 || body.contains(".eyJ"),
        "sk-" => has_random_run(body) || body.split(['-', '_']).any(|run| run.len() >= 20),
        _ => prefix.ends_with(['_', '-']) || is_random(body),
    }
}

/// The digits of an escape such as `%3D` are no part of the word.
fn starts_a_word(before: &str) -> bool {
    match before.as_bytes() {
        [.., b'%', _, _] | [] => true,
        [.., last] => !last.is_ascii_alphanumeric(),
    }
}
