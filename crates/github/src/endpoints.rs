use anyhow::{Context, ensure};
use pullwright_protocol::{IssueRef, RepoName};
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
            (format!("https://api.{host}"), format!("https://api.{host}/graphql"))
        } else {
            (format!("{}/api/v3", base(&server)), format!("{}/api/graphql", base(&server)))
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

    /// The address by which GitHub knows an account's commits, without revealing a real one.
    pub(crate) fn noreply_address(&self, id: u64, login: &str) -> String {
        format!("{id}+{login}@users.noreply.{}", host(&self.server))
    }

    /// Reads `owner/repo#7`, or the URL of an issue or pull request as people paste it.
    pub fn parse_issue(&self, text: &str) -> anyhow::Result<IssueRef> {
        let text = text.trim().trim_matches(['<', '>']);
        if let Some(issue) = text.split_once('#').and_then(|(repo, number)| issue_ref(repo, number)) {
            return Ok(issue);
        }
        let usage = || format!("{text:?} is not an issue or pull request: give its URL, or owner/repo#7");
        let scheme =
            if text.contains("://") { String::new() } else { format!("{}://", self.server.scheme()) };
        let url = Url::parse(&format!("{scheme}{text}")).ok().with_context(usage)?;
        let path = url.path().strip_prefix(self.server.path()).unwrap_or(url.path());
        let issue = match path.trim_start_matches('/').split('/').collect::<Vec<_>>()[..] {
            [owner, name, "issues" | "pull", number, ..] => issue_ref(&format!("{owner}/{name}"), number),
            _ => None,
        };
        let issue = issue.with_context(usage)?;
        ensure!(
            host(&url) == host(&self.server) && url.port() == self.server.port(),
            "that URL is not on {}: to work there, set GITHUB_SERVER_URL={}",
            base(&self.server),
            url.origin().ascii_serialization()
        );
        Ok(issue)
    }
}

fn base(url: &Url) -> &str {
    url.as_str().trim_end_matches('/')
}

fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_start_matches("www.")
}

fn issue_ref(repo: &str, number: &str) -> Option<IssueRef> {
    // GraphQL's integers are signed and have 32 bits.
    let number = number.parse::<i32>().ok().filter(|number| *number > 0)?;
    Some(IssueRef { repo: repo.parse().ok()?, number: number.unsigned_abs() })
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
            ("https://github.com", "https://api.github.com", "https://api.github.com/graphql"),
            ("https://acme.ghe.com/", "https://api.acme.ghe.com", "https://api.acme.ghe.com/graphql"),
            ("http://git.test:81//", "http://git.test:81/api/v3", "http://git.test:81/api/graphql"),
        ] {
            assert_eq!((at(server).api.as_str(), at(server).graphql.as_str()), (api, graphql));
        }
        let url = |text: &str| text.parse::<Url>().unwrap();
        let given = Endpoints::new(
            url("https://a.test/"),
            Some(url("https://b.test/")),
            Some(url("https://c.test/q/")),
        );
        assert_eq!((given.api.as_str(), given.graphql.as_str()), ("https://b.test", "https://c.test/q"));
        assert_eq!(given.clone_url(&"acme/widgets".parse().unwrap()), "https://a.test/acme/widgets.git");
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
            assert_eq!(at("https://github.com").parse_issue(text).unwrap().to_string(), "acme/widgets#7");
        }
    }

    #[test]
    fn anything_else_gets_its_remedy() {
        let error = |text| at("https://github.com").parse_issue(text).unwrap_err().to_string();
        for text in ["", "7", "#7", "a/b", "a/b#0", "a/b#3000000000", "https://github.com/a/b/discussions/7"]
        {
            assert!(error(text).ends_with("give its URL, or owner/repo#7"), "{text}");
        }
        assert!(error("https://git.test/a/b/issues/7").ends_with("set GITHUB_SERVER_URL=https://git.test"));
        assert!(error("https://github.com:81/a/b/issues/7").contains("GITHUB_SERVER_URL"));
    }
}
