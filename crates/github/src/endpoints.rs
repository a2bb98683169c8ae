use anyhow::{Context, ensure};
use pullwright_protocol::{IssueRef, RepoName};
use regex::regex;
use url::Url;

/// Where one GitHub installation answers.
#[derive(Clone, Debug)]
pub struct Endpoints {
    server: Url,
    pub(crate) api: String,
    pub(crate) graphql: String,
}

impl Endpoints {
    /// `api` and `graphql` follow from `server` unless they are given.
    pub fn new(server: Url, api: Option<Url>, graphql: Option<Url>) -> Self {
        let host = host(&server);
        let (usual_api, usual_graphql) = if host == "github.com" || host.ends_with(".ghe.com") {
            (
                format!("https://api.{host}"),
                format!("https://api.{host}/graphql"),
            )
        } else {
            (
                format!("{}/api/v3", base(&server)),
                format!("{}/api/graphql", base(&server)),
            )
        };
        Self {
            api: api.map_or(usual_api, |url| base(&url).to_owned()),
            graphql: graphql.map_or(usual_graphql, |url| base(&url).to_owned()),
            server,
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
        let mut url = self.server.clone();
        url.set_path(&format!(
            "{}{path}",
            self.server.path().trim_end_matches('/')
        ));
        url
    }

    /// The address by which GitHub knows an account's commits, without revealing a real one.
    pub(crate) fn noreply_address(&self, id: u64, login: &str) -> String {
        format!("{id}+{login}@users.noreply.{}", host(&self.server))
    }

    /// Reads `owner/repo#7`, or the URL of an issue or pull request as people paste it.
    pub fn parse_issue(&self, text: &str) -> anyhow::Result<IssueRef> {
        let text = text.trim().trim_matches(['<', '>']);
        if let Some(issue) = text
            .split_once('#')
            .and_then(|(repo, number)| issue_ref(repo, number))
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
        self.check_host(&url).map(|()| issue)
    }

    /// Reads `owner/name`, or the URL of a repository, of a page in it, or of its clone.
    pub fn parse_repo(&self, text: &str) -> anyhow::Result<RepoName> {
        let text = text.trim().trim_matches(['<', '>']).trim_end_matches('/');
        let name = |text: &str| {
            text.strip_suffix(".git")
                .unwrap_or(text)
                .parse::<RepoName>()
                .ok()
        };
        // No owner has a dot in their name: `github.com/acme` is half a URL.
        if let Some(repo) = name(text).filter(|repo| !repo.owner().contains('.')) {
            return Ok(repo);
        }
        // The text is not repeated, since a clone's URL can hold a token.
        const USAGE: &str = "that is not a repository: give its URL, or owner/name";
        let text = regex!("^([[:word:]-]+@[^/:]+):/?").replace(text, "ssh://$1/");
        let (url, segments) = self.read_url(&text).context(USAGE)?;
        let repo = segments
            .get(..2)
            .and_then(|parts| name(&parts.join("/")))
            .context(USAGE)?;
        self.check_host(&url).map(|()| repo)
    }

    /// A URL that may lack its scheme, and the parts of its path below the server's own.
    fn read_url(&self, text: &str) -> Option<(Url, Vec<String>)> {
        let scheme = if text.contains("://") {
            String::new()
        } else {
            format!("{}://", self.server.scheme())
        };
        let url = Url::parse(&format!("{scheme}{text}")).ok()?;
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

    fn check_host(&self, url: &Url) -> anyhow::Result<()> {
        let is_ssh = url.scheme() == "ssh";
        ensure!(
            host(url).eq_ignore_ascii_case(host(&self.server))
                && (is_ssh || url.port() == self.server.port()),
            "that URL is not on {}: to work there, set GITHUB_SERVER_URL={}",
            base(&self.server),
            if is_ssh {
                format!("https://{}", host(url))
            } else {
                url.origin().ascii_serialization()
            }
        );
        Ok(())
    }
}

pub fn base(url: &Url) -> &str {
    url.as_str().trim_end_matches('/')
}

fn host(url: &Url) -> &str {
    url.host_str()
        .unwrap_or_default()
        .trim_start_matches("www.")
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
