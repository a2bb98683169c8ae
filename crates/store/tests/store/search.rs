//! Finding runs by their words.

use pullwright_store::Search;

use crate::*;

async fn found(store: &Store, words: &str) -> Vec<RunId> {
    let search = Search {
        words: words.into(),
        limit: 10,
        ..Search::default()
    };
    let runs = store.search(&search).await.unwrap();
    runs.into_iter().map(|run| run.id).collect()
}

#[tokio::test]
async fn a_run_is_found_in_any_case_and_script_and_by_its_present_names() {
    for database in Database::both().await {
        let store = database.open(Role::Server).await;
        let from_terminal = spec("widgets", 206, "free", "change");
        let id = create(&store, &from_terminal).await;
        let other = create(&store, &change(2060)).await;
        assert_eq!(found(&store, "title").await, [other, id.clone()]);

        let lease = take(&store, &id).await.unwrap();
        lease
            .set_title("Échec: parse_port() 端口错误")
            .await
            .unwrap();
        for words in [
            "#206",
            "échec",
            "ECHEC",
            "port()",
            "错误",
            "Acme/Widgets#206",
            "wid éch",
            id.as_str(),
        ] {
            assert_eq!(
                found(&store, words).await,
                std::slice::from_ref(&id),
                "{words}"
            );
        }
        for words in ["#20", "title #206", "%", "\0nothing"] {
            assert_eq!(found(&store, words).await, [], "{words}");
        }
        let issue = from_terminal.issue.unwrap();
        assert_eq!(store.open_runs_on(&issue).await.unwrap().len(), 1);

        let renamed = "acme/gadgets".parse().unwrap();
        store
            .rename_repository(&issue.repo, &renamed)
            .await
            .unwrap();
        assert_eq!(found(&store, "acme/gadgets#206").await, [id]);
    }
}
