//! Whether a person may sign in, and whether the right that let them in still holds.

use anyhow::Result;
use chrono::{DateTime, Utc};
use pullwright_github::{GitHub, User, is_signed_out};
use pullwright_protocol::Actor;
use pullwright_run::Accounts;

use super::{Server, sign_in::SESSION_LIFE};

/// The name of the vault's entry for the time up to which a person's sessions are dead.
fn ended_name(user: &User) -> String {
    format!("sessions-ended/{}", user.id)
}

impl Server {
    /// The entry of the allowed users that lets `user` in: their login, or else an organisation of theirs.
    ///
    /// It fails where none does and GitHub has not answered for one, since that is no refusal.
    pub async fn allowed_entry(&self, github: &GitHub, user: &User) -> Result<Option<String>> {
        let allowed = &self.options.allowed_users;
        if let Some(name) = allowed
            .iter()
            .find(|it| it.eq_ignore_ascii_case(&user.login))
        {
            return Ok(Some(name.clone()));
        }
        let mut outcome = Ok(None);
        for name in allowed {
            match github.is_member(name).await {
                Ok(true) => return Ok(Some(name.clone())),
                Ok(false) => {}
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    /// Whether a session that began at `since`, under the entry `listed_as`, still holds.
    pub async fn has_right(
        &self,
        user: &User,
        listed_as: &Option<String>,
        since: DateTime<Utc>,
    ) -> Result<bool> {
        let ended: Option<DateTime<Utc>> = self.vault.get(&ended_name(user)).await?;
        let is_unlisted = |name: &String| !self.options.allowed_users.contains(name);
        if ended.is_some_and(|ended| since <= ended) || listed_as.as_ref().is_some_and(is_unlisted)
        {
            return Ok(false);
        }
        let question = (user.id, listed_as.clone());
        if self.rights.get(&question).await.is_some() {
            return Ok(true);
        }
        let organisation = listed_as
            .as_deref()
            .filter(|it| !it.eq_ignore_ascii_case(&user.login));
        let holds = self.end_sessions_without_right(user, organisation).await?;
        if holds {
            self.rights.insert(question, ()).await;
        }
        Ok(holds)
    }

    /// Ends a person's sessions if their stored token is revoked, or if they have left `organisation`.
    /// Returns whether the sessions go on.
    pub async fn end_sessions_without_right(
        &self,
        user: &User,
        organisation: Option<&str>,
    ) -> Result<bool> {
        let asked = Utc::now();
        let ask = async {
            let github = self.credentials.impatient(&Actor::Person(user.id)).await?;
            match organisation {
                Some(name) => github.is_member(name).await,
                None => github.user().await.map(|_| true),
            }
        };
        match ask.await {
            Ok(true) => return Ok(true),
            Err(error) if !is_signed_out(&error) => return Err(error),
            Ok(false) | Err(_) => {}
        }
        self.vault
            .put(&ended_name(user), &asked, Some(SESSION_LIFE))
            .await?;
        Ok(false)
    }
}
