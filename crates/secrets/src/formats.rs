//! Secrets that are known by their shape.

use std::{
    ops::Range,
    sync::{LazyLock, OnceLock},
};

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder};

use crate::Found;

pub const URL_PASSWORD: &str = "url-password";
pub const JWT: &str = "jwt";

/// One kind of secret.
struct Format {
    name: &'static str,
    /// A text without any of these, in either case, holds none.
    keywords: &'static [&'static str],
    /// The secret is its first group, or else the whole match.
    pattern: &'static str,
}

const GITLEAKS: &[Format] = include!(concat!(env!("OUT_DIR"), "/gitleaks.rs"));

/// What gitleaks lacks, and the keys that we handle ourselves, at any length that they may come to have.
const OURS: &[Format] = &[
    Format {
        name: URL_PASSWORD,
        keywords: &["://"],
        pattern: r#"://[^\s/:@"'`]*:([^\s@"'`<>]+?(?:@[^\s/"'`<>]*)?)@[\w\[]"#,
    },
    Format {
        name: "url-token",
        keywords: &["://"],
        pattern: r"://([\w-]*[[:alnum:]]{20}[\w-]*)(?::|:x-oauth-basic)?@[\w\[]",
    },
    Format {
        name: "github-token",
        keywords: &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        pattern: r"(?x) (?: ghs_[[:alnum:]]+_eyJ | \bghs_\d+_ ) [\w-]+ (?: \.[\w-]+ ){0,2}
            | gh[pousr]_[[:alnum:]]{20,}
            | github_pat_\w{20,}",
    },
    Format {
        name: "model-key",
        keywords: &["sk-"],
        pattern: r"sk-ant-[\w-]{16,}|\bsk-(?:(?:proj|svcacct|admin|or)-[\w-]{16,}|[[:alnum:]]{32,})",
    },
    Format {
        name: "e2b-key",
        keywords: &["e2b_"],
        pattern: r"\be2b_[[:xdigit:]]{32,}",
    },
    Format {
        name: "aws-access-key",
        keywords: &["akia"],
        pattern: r"\bAKIA[A-Z0-9]{16}\b",
    },
    Format {
        name: "aws-secret-key",
        keywords: &["secret_access_key", "secretaccesskey", "aws_secret"],
        pattern: r#"(?i)(?:secret_?access_?key|aws_secret(?:_key)?)[\\"' :=>]{1,8}([a-z0-9+/]{40})"#,
    },
    Format {
        name: "vault-token",
        keywords: &["hvs."],
        pattern: r"\bhvs\.[\w-]{24,}",
    },
    Format {
        name: "private-key",
        keywords: &["private key"],
        // Between its lines there may be escapes, quotes, a diff's signs or line numbers.
        pattern: r"(?x) -----BEGIN[A-Z\ ]*PRIVATE\ KEY(?:\ BLOCK)?-----
            (?: [[:ascii:]]{0,48}? [[:alnum:]+/=]{40,} )+ (?: [[:ascii:]]{0,90}? -----END[A-Z\ ]*----- )?",
    },
];

/// What only looks like a URL's password: a port with a path, or a place for one, such as `$NAME`, `{name}`, `%s` or `***`.
static NO_PASSWORD: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"(?x-u) ^ (?: \d{0,5}[/?] | \d{1,5}\# | [$\#]?\{ | \$\( | %\( | \[
        | (?: \$[[:alpha:]_]*\d? | %[sdv] | %\w+% | \*+ ) (?:$|/) )";
    Regex::new(pattern).ok()
});

/// The passwords that examples and test servers have.
const SAMPLES: &str = "password passwd pass pwd pw secret changeme example test guest admin root postgres mysql x-oauth-basic";

/// Whether `found` in `text` is a URL's password that anyone would guess.
pub fn is_sample(text: &[u8], found: &Found) -> bool {
    let password = &text[found.range.clone()];
    let as_user_name = [b"//", password, b":"].concat();
    let is_common = SAMPLES
        .split(' ')
        .any(|it| it.as_bytes().eq_ignore_ascii_case(password));
    found.format == Some(URL_PASSWORD)
        && (is_common || text[..found.range.start].ends_with(&as_user_name))
}

/// A format, whose pattern is compiled when a text first has one of its keywords.
struct Matcher {
    format: &'static Format,
    regex: OnceLock<Option<Regex>>,
}

/// Every format, and one search for all of their keywords.
struct Matchers {
    all: Vec<Matcher>,
    keywords: Option<AhoCorasick>,
    /// For each keyword, the place in `all` of its format.
    owners: Vec<usize>,
}

static MATCHERS: LazyLock<Matchers> = LazyLock::new(|| {
    let mut all = Vec::new();
    let mut keywords = Vec::new();
    let mut owners = Vec::new();
    for (place, format) in OURS.iter().chain(GITLEAKS).enumerate() {
        let regex = OnceLock::new();
        all.push(Matcher { format, regex });
        keywords.extend(format.keywords);
        owners.resize(keywords.len(), place);
    }
    let keywords = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .build::<_, &str>(keywords);
    Matchers {
        all,
        keywords: keywords.ok(),
        owners,
    }
});

impl Matcher {
    fn regex(&self) -> Option<&Regex> {
        let compile = || {
            RegexBuilder::new(self.format.pattern)
                .unicode(false)
                .build()
        };
        self.regex.get_or_init(|| compile().ok()).as_ref()
    }

    fn find(&self, text: &[u8]) -> impl Iterator<Item = Found> {
        let matches = self
            .regex()
            .into_iter()
            .flat_map(|it| it.captures_iter(text));
        let secrets = matches.map(|groups| groups.get(1).unwrap_or(groups.get_match()));
        secrets
            .filter(|secret| !is_inside_base64(text, secret.range()))
            .map(|secret| {
                // A token may have grown longer than its rule says.
                let rest = text[secret.end()..]
                    .iter()
                    .take_while(|byte| byte.is_ascii_alphanumeric());
                Found {
                    range: secret.start()..secret.end() + rest.count(),
                    format: Some(self.format.name),
                }
            })
    }
}

/// Whether `range` is a small part of one long run of base64. Megabytes of that have any prefix by chance.
fn is_inside_base64(text: &[u8], range: Range<usize>) -> bool {
    const AROUND: usize = 200;
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    let before = text[..range.start]
        .iter()
        .rev()
        .take(AROUND)
        .take_while(is_base64)
        .count();
    let after = text[range.end..]
        .iter()
        .take(AROUND)
        .take_while(is_base64)
        .count();
    before + after >= AROUND && text[range].iter().all(|byte| is_base64(&byte))
}

/// The secrets in `text`, in no order. They may overlap.
pub fn find(text: &[u8]) -> Vec<Found> {
    let mut is_worth_trying = vec![false; MATCHERS.all.len()];
    if let Some(keywords) = &MATCHERS.keywords {
        for keyword in keywords.find_overlapping_iter(text) {
            is_worth_trying[MATCHERS.owners[keyword.pattern().as_usize()]] = true;
        }
    }
    let mut found = Vec::new();
    for (matcher, is_worth_trying) in MATCHERS.all.iter().zip(is_worth_trying) {
        if is_worth_trying {
            found.extend(matcher.find(text));
        }
    }
    found.retain(|it| {
        let is_no_password = |pattern: &Regex| pattern.is_match(&text[it.range.clone()]);
        it.format != Some(URL_PASSWORD) || !NO_PASSWORD.as_ref().is_some_and(is_no_password)
    });
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_compiles_and_can_be_reached() {
        assert!(GITLEAKS.len() > 100 && MATCHERS.keywords.is_some());
        for matcher in &MATCHERS.all {
            let Format { name, keywords, .. } = matcher.format;
            assert!(matcher.regex().is_some() && !keywords.is_empty(), "{name}");
        }
    }
}
