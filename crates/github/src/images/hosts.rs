//! Where a GitHub keeps attachments. A stranger writes these URLs, so nothing else is ever requested.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

const UUID: &str = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}";

static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(UUID).expect("the pattern is valid"));
/// The path of an attachment, below the server's own.
static PATH: LazyLock<Regex> = LazyLock::new(|| {
    let folder = r"user-attachments/assets|[[:word:].-]+/[[:word:].-]+/assets/[0-9]+|(?:storage/)?user/[0-9]+/files";
    Regex::new(&format!("^/(?:{folder})/{UUID}$")).expect("the pattern is valid")
});
/// The hosts that serve the attachments of github.com, and nothing else.
const STORES: [&str; 3] = [
    "user-images.githubusercontent.com",
    "private-user-images.githubusercontent.com",
    "github-production-user-asset-6210df.s3.amazonaws.com",
];

/// Whether `url` is that of an attachment of the GitHub at `server`.
pub fn is_attachment(server: &Url, url: &Url) -> bool {
    let (Some(own), Some(host)) = (server.host_str(), url.host_str()) else {
        return false;
    };
    let own = own.trim_start_matches("www.");
    let has_credentials = url.authority().contains('@');
    if url.scheme() != server.scheme() || url.port() != server.port() || has_credentials {
        return false;
    }

    match host.strip_suffix(own) {
        // An Enterprise Server may keep uploads on a subdomain.
        Some("" | "media.") => {
            let root = server.path().trim_end_matches('/');
            let path = url.path().strip_prefix(root);
            path.is_some_and(|path| PATH.is_match(path))
        }
        Some(subdomain) if subdomain.ends_with('.') && own.ends_with(".ghe.com") => {
            uuid(url).is_some()
        }
        _ => own == "github.com" && STORES.contains(&host),
    }
}

/// An attachment's id, which its lasting URL and its signed one have in common.
pub fn uuid(url: &Url) -> Option<&str> {
    Some(ID.find(url.path())?.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_servers_own_attachments_count() {
        for (server, url, expected) in [
            (
                "github.com",
                "https://github.com/user-attachments/assets/ID",
                true,
            ),
            (
                "github.com",
                "https://github.com/acme/widgets/assets/12/ID",
                true,
            ),
            (
                "github.com",
                "https://private-user-images.githubusercontent.com/1/2-ID.png?jwt=a",
                true,
            ),
            (
                "github.com",
                "https://user-images.githubusercontent.com/1/2.png",
                true,
            ),
            ("git.test", "https://git.test/storage/user/5/files/ID", true),
            (
                "git.test",
                "https://media.git.test/user/5/files/ID?token=a",
                true,
            ),
            (
                "acme.ghe.com",
                "https://objects.acme.ghe.com/1/2-ID.png",
                true,
            ),
            (
                "acme.ghe.com",
                "https://notacme.ghe.com/user-attachments/assets/ID",
                false,
            ),
            (
                "git.test",
                "https://user-images.githubusercontent.com/1/2.png",
                false,
            ),
            (
                "git.test",
                "https://github.com/user-attachments/assets/ID",
                false,
            ),
            (
                "github.com",
                "http://github.com/user-attachments/assets/ID",
                false,
            ),
            (
                "github.com",
                "https://github.com:81/user-attachments/assets/ID",
                false,
            ),
            (
                "github.com",
                "https://me@github.com/user-attachments/assets/ID",
                false,
            ),
            (
                "github.com",
                "https://notgithub.com/user-attachments/assets/ID",
                false,
            ),
            (
                "github.com",
                "https://github.com/user-attachments/assets/ID/../../../settings",
                false,
            ),
            (
                "github.com",
                "https://raw.githubusercontent.com/a/b/c/ID.png",
                false,
            ),
        ] {
            let url = url
                .replace("ID", "01234567-89ab-cdef-0123-456789abcdef")
                .parse()
                .unwrap();
            assert_eq!(
                is_attachment(&format!("https://{server}").parse().unwrap(), &url),
                expected,
                "{url}"
            );
        }
    }
}
