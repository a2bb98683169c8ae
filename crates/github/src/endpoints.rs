//! The addresses of one GitHub, and the reading of URLs that people paste.

use anyhow::{Context, bail};
use percent_encoding::percent_decode_str;
use pullwright_protocol::{IssueRef, RepoName};
use regex::regex;
use url::{Url, form_urlencoded::byte_serialize};

/// Where one GitHub installation answers.
#[derive(Clone, Debug)]
pub struct Endpoints {
    server: Url,
    pub(crate) api: String,
    pub(crate) graphql: String,
}

impl Endpoints {
    /// The endpoints of the web site at `server`. `api` and `graphql` follow from it unless they are given.
    pub fn new(server: Url, api: Option<Url>, graphql: Option<Url>) -> Self {
        let host = host(&server);
        let has_api_host = host == "github.com" || host.ends_with(".ghe.com");
        let api = match api {
            Some(url) => base(&url).to_owned(),
            None if has_api_host => format!("https://api.{host}"),
            None => format!("{}/api/v3", base(&server)),
        };
        let graphql = match graphql {
            Some(url) => base(&url).to_owned(),
            None if has_api_host => format!("https://api.{host}/graphql"),
            None => format!("{}/api/graphql", base(&server)),
        };
        Self {
            server,
            api,
            graphql,
        }
    }

    pub fn server(&self) -> &Url {
        &self.server
    }

    pub fn clone_url(&self, repo: &RepoName) -> String {
        format!("{}/{repo}.git", base(&self.server))
    }

    /// A page of the web site, as opposed to the API.
    pub(crate) fn page(&self, path: &str) -> Url {
        let root = self.server.path().trim_end_matches('/');
        let mut url = self.server.clone();
        url.set_path(&format!("{root}{path}"));
        url
    }

    /// The address by which GitHub knows an account's commits, without revealing a real one.
    pub(crate) fn noreply_address(&self, id: u64, login: &str) -> String {
        format!("{id}+{login}@users.noreply.{}", host(&self.server))
    }

    /// Reads `owner/repo#7`, or the URL of an issue or pull request as people paste it.
    pub fn parse_issue(&self, text: &str) -> anyhow::Result<IssueRef> {
        let text = text.trim().trim_matches(['<', '>']);
        if let Some((repo, number)) = text.split_once('#')
            && let Some(issue) = issue_ref(repo, number)
        {
            return Ok(issue);
        }
        let usage =
            || format!("{text:?} is not an issue or pull request: give its URL, or owner/repo#7");
        let (url, segments) = self.read_url(text).with_context(usage)?;
        let issue = match &segments[..] {
            [owner, name, kind, number, ..] if kind == "issues" || kind == "pull" => {
                issue_ref(&format!("{owner}/{name}"), number)
            }
            _ => None,
        };
        let issue = issue.with_context(usage)?;
        self.check_host(&url)?;
        Ok(issue)
    }

    /// Reads `owner/name`, or the URL of a repository, of a page in it, or of its clone.
    pub fn parse_repo(&self, text: &str) -> anyhow::Result<RepoName> {
        let text = text.trim().trim_matches(['<', '>']).trim_end_matches('/');
        // No owner has a dot in their name: `github.com/acme` is half a URL.
        if let Some(repo) = repo_name(text)
            && !repo.owner().contains('.')
        {
            return Ok(repo);
        }
        // The text is not repeated, since a clone's URL can hold a token.
        const USAGE: &str = "that is not a repository: give its URL, or owner/name";
        // Git's short form for SSH, such as `git@github.com:acme/widgets`, becomes a URL.
        let text = regex!("^([[:word:]-]+@[^/:]+):/?").replace(text, "ssh://$1/");
        let (url, segments) = self.read_url(&text).context(USAGE)?;
        let [owner, name, ..] = &segments[..] else {
            bail!(USAGE);
        };
        let repo = repo_name(&format!("{owner}/{name}")).context(USAGE)?;
        self.check_host(&url)?;
        Ok(repo)
    }

    /// What follows `tree` in the URL of a folder's page: a branch, and perhaps a path in it.
    pub fn parse_tree(&self, text: &str) -> Option<String> {
        let (_, segments) = self.read_url(text.trim().trim_matches(['<', '>']))?;
        let [_, _, kind, rest @ ..] = &segments[..] else {
            return None;
        };
        let rest = rest.join("/");
        let rest = percent_decode_str(rest.trim_end_matches('/')).decode_utf8_lossy();
        (kind == "tree" && !rest.is_empty()).then(|| rest.into())
    }

    /// A URL that may lack its scheme or its host, and the parts of its path below the server's own.
    fn read_url(&self, text: &str) -> Option<(Url, Vec<String>)> {
        let whole = if text.contains("://") {
            text.to_owned()
        } else if regex!(r"^[[:word:]-]+/[^/]+/(issues|pull|tree)/").is_match(text) {
            format!("{}/{text}", base(&self.server))
        } else {
            format!("{}://{text}", self.server.scheme())
        };
        let url = Url::parse(&whole).ok()?;
        let path = url
            .path()
            .strip_prefix(self.server.path())
            .unwrap_or(url.path());
        let segments = path
            .trim_start_matches('/')
            .split('/')
            .map(Into::into)
            .collect();
        Some((url, segments))
    }

    /// Refuses a URL that is on another server, and says how to work there.
    fn check_host(&self, url: &Url) -> anyhow::Result<()> {
        let is_ssh = url.scheme() == "ssh";
        let is_same_host = host(url).eq_ignore_ascii_case(host(&self.server));
        if is_same_host && (is_ssh || url.port() == self.server.port()) {
            return Ok(());
        }
        let ours = base(&self.server);
        let theirs = if is_ssh {
            format!("https://{}", host(url))
        } else {
            url.origin().ascii_serialization()
        };
        bail!("that URL is not on {ours}: to work there, set GITHUB_SERVER_URL={theirs}")
    }
}

/// A URL without its final slashes, so that a path can follow.
pub fn base(url: &Url) -> &str {
    url.as_str().trim_end_matches('/')
}

/// A URL's host, without `www.`.
/// A branch's name, fit for a URL's path. Its slashes stay.
pub fn in_path(branch: &str) -> String {
    let parts = branch
        .split('/')
        .map(|part| String::from_iter(byte_serialize(part.as_bytes())));
    Vec::from_iter(parts).join("/")
}

fn host(url: &Url) -> &str {
    url.host_str()
        .unwrap_or_default()
        .trim_start_matches("www.")
}

/// Reads `owner/name`, with or without `.git`.
fn repo_name(text: &str) -> Option<RepoName> {
    text.strip_suffix(".git").unwrap_or(text).parse().ok()
}

fn issue_ref(repo: &str, number: &str) -> Option<IssueRef> {
    // GraphQL's integers are signed and have 32 bits.
    let number = number.parse::<i32>().ok().filter(|number| *number > 0)?;
    Some(IssueRef {
        repo: repo.parse().ok()?,
        number: number.unsigned_abs(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(server: &str) -> Endpoints {
        Endpoints::new(server.parse().unwrap(), None, None)
    }

    #[test]
    fn the_apis_follow_from_the_server_unless_given() {
        for (server, api, graphql) in [
            (
                "https://github.com",
                "https://api.github.com",
                "https://api.github.com/graphql",
            ),
            (
                "https://acme.ghe.com/",
                "https://api.acme.ghe.com",
                "https://api.acme.ghe.com/graphql",
            ),
            (
                "http://git.test:81//",
                "http://git.test:81/api/v3",
                "http://git.test:81/api/graphql",
            ),
        ] {
            assert_eq!(
                (at(server).api.as_str(), at(server).graphql.as_str()),
                (api, graphql)
            );
        }
        let url = |text: &str| text.parse::<Url>().unwrap();
        let given = Endpoints::new(
            url("https://a.test/"),
            Some(url("https://b.test/")),
            Some(url("https://c.test/q/")),
        );
        assert_eq!(
            (given.api.as_str(), given.graphql.as_str()),
            ("https://b.test", "https://c.test/q")
        );
        assert_eq!(
            given.clone_url(&"acme/widgets".parse().unwrap()),
            "https://a.test/acme/widgets.git"
        );
    }

    #[test]
    fn an_issue_is_read_as_people_paste_it() {
        for text in [
            "acme/widgets#7",
            " https://github.com/acme/widgets/issues/7/\n",
            "<https://GitHub.com/acme/widgets/issues/7#issuecomment-12>",
            "http://www.github.com/acme/widgets/pull/7/files?w=1",
            "github.com/acme/widgets/pull/7#8",
            "acme/widgets/issues/7",
        ] {
            assert_eq!(
                at("https://github.com")
                    .parse_issue(text)
                    .unwrap()
                    .to_string(),
                "acme/widgets#7"
            );
        }
    }

    #[test]
    fn a_repository_is_read_as_people_paste_it() {
        let parse = |text| at("https://github.com").parse_repo(text);
        for text in [
            " acme/widgets.rs/",
            "acme/widgets.rs.git",
            "github.com/acme/widgets.rs",
            "https://me:secret@github.com/acme/widgets.rs.git",
            "https://www.github.com/acme/widgets.rs/tree/main?tab=readme",
            "git@github.com:acme/widgets.rs.git",
            "ssh://git@GitHub.com:22/acme/widgets.rs",
        ] {
            assert_eq!(parse(text).unwrap().as_str(), "acme/widgets.rs");
        }
        for text in [
            "",
            "acme",
            "github.com/acme",
            "https://github.com/a/..",
            "/srv/a",
            "a/b c",
        ] {
            assert!(
                parse(text)
                    .unwrap_err()
                    .to_string()
                    .ends_with("or owner/name"),
                "{text}"
            );
        }
        for text in [
            "https://git.test/a/b",
            "git@git.test:a/b",
            "https://github.com@git.test/a/b",
        ] {
            assert!(
                parse(text)
                    .unwrap_err()
                    .to_string()
                    .ends_with("URL=https://git.test"),
                "{text}"
            );
        }
    }

    #[test]
    fn anything_else_gets_its_remedy() {
        let error = |text| {
            at("https://github.com")
                .parse_issue(text)
                .unwrap_err()
                .to_string()
        };
        for text in [
            "",
            "7",
            "#7",
            "a/b",
            "a/b#0",
            "a/b#3000000000",
            "https://github.com/a/b/discussions/7",
        ] {
            assert!(
                error(text).ends_with("give its URL, or owner/repo#7"),
                "{text}"
            );
        }
        assert!(
            error("https://git.test/a/b/issues/7")
                .ends_with("set GITHUB_SERVER_URL=https://git.test")
        );
        assert!(error("https://github.com:81/a/b/issues/7").contains("GITHUB_SERVER_URL"));
    }
}
