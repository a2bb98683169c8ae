//! Webhook deliveries.

use chrono::Utc;
use pullwright_protocol::IssueRef;
use pullwright_store::{DeliveryKind, Handled, NewDelivery};

use crate::*;

async fn receive(store: &Store, guid: &str, key: &str, kind: DeliveryKind) -> bool {
    let thread = &IssueRef {
        repo: "acme/widgets".parse().unwrap(),
        number: 7,
    };
    let delivery = NewDelivery {
        guid,
        key: key.into(),
        kind,
        thread,
        is_urgent: false,
        asked_at: Utc::now(),
        event: &key,
    };
    store.receive(delivery).await.unwrap()
}

async fn due(store: &Store) -> Vec<String> {
    let due = store.due_deliveries::<String>(10).await.unwrap();
    due.into_iter().map(|delivery| delivery.guid).collect()
}

#[tokio::test]
async fn commands_are_due_one_at_a_time_and_each_is_taken_once() {
    use DeliveryKind::*;
    for database in Database::both().await {
        let store = database.open(Role::Server).await;
        for (guid, key, kind) in [
            ("a", "checks", Checks),
            ("b", "one", Command),
            ("c", "two", Command),
        ] {
            assert!(receive(&store, guid, key, kind).await);
        }
        assert_eq!(due(&store).await, ["a", "b"]);

        store.mark_handled("b", Handled::Ignored).await.unwrap();
        store.mark_handled("a", Handled::Ignored).await.unwrap();

        assert_eq!(due(&store).await, ["c"]);
        assert!(!receive(&store, "d", "one", Command).await);
        // A commit's checks are news until they have started a run.
        assert!(receive(&store, "e", "checks", Checks).await);
        store.mark_handled("e", Handled::Started).await.unwrap();
        assert!(!receive(&store, "f", "checks", Checks).await);
    }
}
