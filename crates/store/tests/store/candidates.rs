//! What a candidate keeps.

use std::time::Duration;

use pullwright_protocol::{AttemptId, Checkpoint, Proof, Snapshot, Usage};
use pullwright_store::{Allowance, ModelCall, Proposal};
use serde_json::Value;

use crate::*;

const FIRST: AttemptId = AttemptId::FIRST;

fn keep() -> Transition {
    to(running(), Handover::Keep)
}

fn proposal(title: &str) -> Box<Proposal> {
    let oid = "a".repeat(40);
    let solution = json!({
        "title": title, "summary": "", "commit_message": "", "base": oid, "tree": oid, "changes": [],
        "left_out": [], "diff": "", "proof": Proof::default(),
    });
    Box::new(Proposal {
        solution: serde_json::from_value(solution).unwrap(),
        submission: None,
    })
}

#[tokio::test]
async fn an_instruction_and_guidance_stay_until_the_conversation_holds_them() {
    for database in Database::both().await {
        let store = database.open(Role::Server).await;
        let id = create(&store, &change(1)).await;
        let lease = take(&store, &id).await.unwrap();
        let words = "NUL \0 and all";
        apply(
            &store,
            &id,
            keep(),
            &[Write::Instruction(FIRST, words.into())],
        )
        .await;
        for content in [words, "later"] {
            let events = vec![Event::Guidance {
                content: content.into(),
            }];
            apply(
                &store,
                &id,
                Transition { events, ..keep() },
                &[Write::Guidance(content.into())],
            )
            .await;
        }
        let snapshot = Snapshot {
            merged: None,
            tree: "b".repeat(40).parse().unwrap(),
            left_out: Vec::new(),
        };
        let checkpoint = Checkpoint {
            snapshot: snapshot.clone(),
            pack: vec![0, 255],
        };

        lease.save(FIRST, &[], Some(&checkpoint), 0).await.unwrap();
        assert_eq!(
            lease.instruction::<Value>(FIRST).await.unwrap(),
            Some(words.into())
        );
        let heard = lease.guidance(FIRST, 0).await.unwrap().remove(0);
        lease
            .save(FIRST, &[heard.text.into()], None, heard.seq)
            .await
            .unwrap();

        assert_eq!(lease.instruction::<Value>(FIRST).await.unwrap(), None);
        assert_eq!(lease.conversation(FIRST).await.unwrap(), [words]);
        assert_eq!(
            Vec::from_iter(
                lease
                    .guidance(FIRST, 0)
                    .await
                    .unwrap()
                    .into_iter()
                    .map(|it| it.text)
            ),
            ["later"]
        );
        let (seq, stored) = lease.next_checkpoint(FIRST, 0).await.unwrap().unwrap();
        assert_eq!((stored.snapshot, stored.pack), (snapshot, vec![0, 255]));
        assert!(lease.next_checkpoint(FIRST, seq).await.unwrap().is_none());
    }
}

#[tokio::test]
async fn a_proposal_that_is_sent_back_is_kept_and_offered_to_nobody() {
    for database in Database::both().await {
        let store = database.open(Role::Server).await;
        let id = create(&store, &change(1)).await;
        let lease = take(&store, &id).await.unwrap();
        let titles = async || {
            let both = [
                store.proposal(&id).await.unwrap(),
                lease.unoffered(FIRST).await.unwrap(),
            ];
            both.map(|proposal| proposal.map_or("-".into(), |it| it.solution.title))
                .join(" ")
        };

        apply(
            &store,
            &id,
            keep(),
            &[Write::SentBack(FIRST, proposal("one"))],
        )
        .await;
        assert_eq!(titles().await, "- one");
        apply(&store, &id, keep(), &[Write::Offer(FIRST, proposal("two"))]).await;
        assert_eq!(titles().await, "two -");
        apply(
            &store,
            &id,
            keep(),
            &[Write::SentBack(FIRST, proposal("three"))],
        )
        .await;

        assert_eq!(titles().await, "two three");
        assert_eq!(lease.allowance(FIRST).await.unwrap().repairs, 2);
    }
}

#[tokio::test]
async fn what_is_used_adds_up_over_all_runs_and_only_a_new_order_renews_an_allowance() {
    let totals = Usage {
        input_tokens: 100,
        cached_tokens: 0,
        output_tokens: 10,
        cost_usd: Some(0.25),
    };
    let worked = Duration::from_secs(7);
    let call = ModelCall {
        before: Usage::default(),
        totals,
        dollars: 0.25,
        time: worked,
        worked,
    };
    for database in Database::both().await {
        let store = database.open(Role::Server).await;
        for number in 1..=8 {
            let id = create(&store, &change(number)).await;
            take(&store, &id)
                .await
                .unwrap()
                .count(FIRST, &call)
                .await
                .unwrap();
            apply(&store, &id, to(queued(), Handover::Requeue), &[]).await;

            let lease = take(&store, &id).await.unwrap();
            assert_eq!(
                lease.allowance(FIRST).await.unwrap(),
                Allowance {
                    turns: 1,
                    worked,
                    usage: totals,
                    ..Allowance::default()
                }
            );
            apply(&store, &id, keep(), &[Write::FreshAllowance]).await;
            assert_eq!(
                lease.allowance(FIRST).await.unwrap(),
                Allowance {
                    usage_before: totals,
                    usage: totals,
                    ..Allowance::default()
                }
            );
        }

        assert_eq!(store.spent_today().await.unwrap(), 2.0);
        assert!(
            store
                .metrics()
                .await
                .unwrap()
                .contains("pullwright_tokens_total{kind=\"input\"} 800\n")
        );
        assert!(
            database.sql("SELECT day FROM daily_costs").await.len() > 1,
            "all runs queue on one row"
        );
    }
}
