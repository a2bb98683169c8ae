//! A browser's visit to GitHub and back, to sign in or to make the App.

use anyhow::Result;
use axum::response::Redirect;
use axum_extra::extract::CookieJar;
use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::Server;

const VISIT_COOKIE: &str = "pullwright_visit";
const VISIT_LIFE: TimeDelta = TimeDelta::hours(1);

/// An answer that sets cookies, and sends the browser on.
pub type Landing = (CookieJar, Redirect);

/// A visit to GitHub that is under way. The browser carries it, so strangers cost us no storage.
#[derive(Serialize, Deserialize)]
struct Visit {
    /// The random value that GitHub must send back.
    state: String,
    #[serde(rename = "purpose")]
    reason: VisitReason,
    until: DateTime<Utc>,
}

/// Why a browser was sent to GitHub.
#[derive(Serialize, Deserialize)]
pub enum VisitReason {
    SignIn(SignIn),
    MakeApp,
}

/// What a sign-in needs once the browser is back.
#[derive(Serialize, Deserialize)]
pub struct SignIn {
    /// The PKCE code verifier.
    pub verifier: String,
    /// The path of the page to show afterwards.
    pub next: String,
    /// Whether the operator began it. Then the person need not be among the allowed users.
    pub by_operator: bool,
}

/// The query with which GitHub sends a browser back.
#[derive(Deserialize)]
pub struct Callback {
    /// The code to trade for tokens or keys. Absent if the person declined.
    pub code: Option<String>,
    state: Option<String>,
}

/// Sends the browser to the page, which has a sentence for each error's `code`.
pub fn error_page(jar: CookieJar, code: &str) -> Landing {
    (jar, Redirect::to(&format!("/?error={code}")))
}

impl Server {
    /// Adds the cookie by which the browser is known when it comes back with `state`.
    pub fn begin_visit(
        &self,
        jar: CookieJar,
        state: String,
        reason: VisitReason,
    ) -> Result<CookieJar> {
        let visit = Visit {
            state,
            reason,
            until: Utc::now() + VISIT_LIFE,
        };
        let sealed = self.vault.seal_text(VISIT_COOKIE, &visit)?;
        Ok(jar.add(self.cookie(VISIT_COOKIE, sealed)))
    }

    /// Removes the visit's cookie. Also returns the visit's reason, if `callback` is its end.
    pub fn end_visit(
        &self,
        jar: CookieJar,
        callback: &Callback,
    ) -> (CookieJar, Option<VisitReason>) {
        let reason = self.visit_reason(&jar, callback);
        let jar = jar.remove(self.cookie(VISIT_COOKIE, String::new()));
        (jar, reason)
    }

    fn visit_reason(&self, jar: &CookieJar, callback: &Callback) -> Option<VisitReason> {
        let cookie = jar.get(VISIT_COOKIE)?;
        let visit: Visit = self.vault.open_text(VISIT_COOKIE, cookie.value())?;
        let is_same_visit = callback.state.as_ref() == Some(&visit.state);
        let has_expired = Utc::now() >= visit.until;
        if !is_same_visit || has_expired {
            return None;
        }
        Some(visit.reason)
    }
}
