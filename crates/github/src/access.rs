//! Who may do what.

use anyhow::Context;
use pullwright_protocol::RepoName;

use crate::{GitHub, client::found, pattern, transport::field};

impl GitHub {
    /// A look-up that fails is an error, never a refusal.
    pub async fn can_write(&self, repo: &RepoName, login: &str) -> anyhow::Result<bool> {
        if !is_login(login) {
            return Ok(false);
        }
        let reply = found(self.get(Some(repo), &format!("/collaborators/{login}/permission")).await)
            .with_context(|| format!("cannot tell whether {login} may write to {repo}"))?;
        let Some(reply) = reply else { return Ok(false) };
        Ok(matches!(field::<String>(&reply, "/permission")?.as_str(), "admin" | "maintain" | "write"))
    }
}

/// Whether `name` could be a person's or an organisation's, and so is safe in a path.
pub fn is_login(name: &str) -> bool {
    pattern!("^[[:alnum:]][[:word:].-]*$").is_match(name)
}
