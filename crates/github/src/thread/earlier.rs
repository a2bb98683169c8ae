//! What our own reviews of a pull request have said. The freeze does not apply to them.

use pullwright_protocol::Oid;

use super::{Post, Pull, ReviewThread};
use crate::{
    Fingerprints, budget,
    review::{FINDING, record},
};

const FINDINGS_BYTES: usize = 12_000;

/// A summary of our earlier reviews.
#[derive(Debug, Default)]
pub struct Earlier {
    /// The commit that the latest one read.
    commit: Option<Oid>,
    fingerprints: Fingerprints,
    text: String,
}

impl Earlier {
    pub(super) fn read(reviews: &[Post], threads: &[ReviewThread]) -> Self {
        let mut earlier = Self::default();
        let mut entries = Vec::new();
        for review in reviews.iter().filter(|review| review.viewer_did_author) {
            let Some((commit, fingerprints)) = record(&review.body) else {
                continue;
            };
            let entry = format!("(review of {commit}) {}", review.text());
            entries.push((review.time(), entry));
            earlier.fingerprints.0.extend(fingerprints.map(Into::into));
            earlier.commit = Some(commit);
        }
        for thread in threads {
            if let Some(top) = thread.comments.nodes.first()
                && top.is_ours(FINDING)
            {
                let entry = format!("(on {}) {}", thread.place(), top.text());
                entries.push((top.time(), entry));
            }
        }
        entries.sort_by_key(|(time, _)| *time);
        let entries: Vec<_> = entries.into_iter().map(|(_, entry)| entry).collect();
        earlier.text = budget::fit(&entries, "\n\n", FINDINGS_BYTES);
        earlier
    }
}

impl Pull {
    /// The commit that our latest review read. A forced push may have taken it away since.
    pub fn last_reviewed(&self) -> Option<&Oid> {
        self.earlier.commit.as_ref()
    }

    /// Our reviews and their findings, sanitised, in at most 12 kB. Empty where there are none.
    pub fn earlier_findings(&self) -> String {
        self.earlier.text.clone()
    }

    /// The findings that we have posted, in a form that can be stored.
    pub fn fingerprints(&self) -> &Fingerprints {
        &self.earlier.fingerprints
    }
}
