//! The tools, as the model meets them.

use fake_model::call;
use serde_json::json;

use crate::world::*;

#[tokio::test]
async fn the_prompt_and_the_tools_stay_under_ten_kilobytes() {
    let world = World::new().await;
    world.results([]).await;

    let request = world.model.requests().remove(0);

    assert!(request.raw.len() < 10_000, "{}", request.raw.len());
    let names =
        "read_file edit_file write_file list_files search_code run_command update_plan submit";
    assert_eq!(request.tool_names().join(" "), names);
}

#[tokio::test]
async fn a_crlf_file_stays_crlf_and_a_script_stays_executable() {
    let world = World::new().await;
    world.commit(&[("a.txt", "one\r\ntwo\r\nthree\r\n"), ("b.txt", "one\r\n")]);

    let results = world
        .results([sh("chmod +x a.txt")
            .and_call(
                "read_file",
                json!({"path": "/workspace/a.txt", "offset": 2, "limit": 1}),
            )
            .and_call(
                "edit_file",
                json!({"path": "a.txt", "old": "one\ntwo", "new": "1\n2\n2.5"}),
            )
            .and_call("write_file", json!({"path": "b.txt", "content": "1\n2\n"}))])
        .await;

    assert_eq!(
        results[1],
        "2\ttwo\n[Lines 2 to 2 of 3. Go on with offset 3.]"
    );
    assert_eq!(
        world.git_bytes(&["show", "out:a.txt"]),
        b"1\r\n2\r\n2.5\r\nthree\r\n"
    );
    assert_eq!(world.git_bytes(&["show", "out:b.txt"]), b"1\r\n2\r\n");
    assert_has(world.git(&["ls-tree", "out", "a.txt"]), "100755");
}

#[tokio::test]
async fn no_result_is_too_long_and_each_says_what_is_missing() {
    let world = World::new().await;
    world.commit(&[
        ("min.js", &"needle ".repeat(150_000)),
        ("many.txt", &"needle in a haystack\n".repeat(50_000)),
    ]);

    let results = world
        .results([
            call("search_code", json!({"pattern": "needle", "glob": "*.js"}))
                .and_call("search_code", json!({"pattern": "needle"}))
                .and_call("read_file", json!({"path": "min.js"}))
                .and_call("read_file", json!({"path": "many.txt"}))
                .and_call("run_command", json!({"command": "seq 1000000"})),
        ])
        .await;

    let notes = [
        "[line cut at 300",
        "[Cut after 200 matches",
        "[line cut at 2000",
        "of 50000. Go on",
        "6888896 bytes",
    ];
    for (result, note) in results.iter().zip(notes) {
        assert_has(result, note);
        assert!(result.len() <= 40_000);
    }
    assert!(results[4].starts_with("1\n2\n") && results[4].ends_with("\n1000000\n"));
}

#[tokio::test]
async fn listing_and_searching_follow_git_and_reach_ignored_folders_by_name() {
    let world = World::new().await;
    world.commit(&[
        (".gitignore", "/vendor\n"),
        ("src/a.ts", "port = 80\n"),
        ("src/b.py", "port = 81\n"),
    ]);

    let results = world
        .results([sh(
            r"mkdir -p vendor/x; echo 'port = 82' > vendor/x/c.ts; printf 'port = 83 \351\n' > new.tsx",
        )
        .and_call("list_files", json!({}))
        .and_call("search_code", json!({"pattern": r"(?i)PORT = \d+", "glob": "*.{ts,tsx}"}))
        .and_call("search_code", json!({"pattern": "port", "path": "vendor"}))
        .and_call("search_code", json!({"pattern": "'; touch pwned; '", "path": "src/b.py"}))
        .and_call("run_command", json!({"command": "mkdir big; touch big/{1..400}; rm port.txt"}))
        .and_call("list_files", json!({"path": "."}))])
        .await;

    assert_eq!(
        results[1],
        ".gitignore\nnew.tsx\nport.txt\nsrc/a.ts\nsrc/b.py\n"
    );
    assert_eq!(
        results[2],
        "new.tsx:1:port = 83 \u{fffd}\nsrc/a.ts:1:port = 80\n"
    );
    assert_eq!(
        results[3..5],
        ["vendor/x/c.ts:1:port = 82\n", "[No matches.]"]
    );
    assert_eq!(
        results[6],
        ".gitignore\nbig/ (400 files)\nnew.tsx\nsrc/ (2 files)\n"
    );
}

#[tokio::test]
async fn a_command_returns_when_its_shell_does_and_a_timeout_ends_its_children() {
    let world = World::new().await;

    let results = world
        .results([
            sh("sleep 600 & echo ok"),
            sh("(while echo chatter; do sleep 0.05; date +%N > /tmp/alive; done) &"),
            call("run_command", json!({"command": "echo begun; sleep 60003 & wait", "timeout_seconds": 1})),
            sh("rm /tmp/alive; until [[ -e /tmp/alive ]]; do sleep 0.05; done; grep -la '6000[3]' /proc/*/cmdline"),
            sh("cat; echo out; echo err >&2; exit 3"),
        ])
        .await;

    assert_eq!(results[0], "ok\n");
    assert_has(&results[2], "begun\n[Timed out after 1 seconds");
    assert_lacks(&results[3], "/cmdline\n");
    assert_eq!(results[4], "out\nerr\n[Exit code 3.]");
}

#[tokio::test]
async fn a_failure_is_a_result_that_says_what_to_do() {
    let world = World::new().await;
    let cases = [
        (
            "run_command",
            json!({"command": r"mkfifo /tmp/pipe; printf '\0' > /tmp/binary"}),
            "No output",
        ),
        (
            "read_file",
            json!({"path": "nothing"}),
            "nothing does not exist. Use list_files",
        ),
        (
            "read_file",
            json!({"path": "/tmp/pipe"}),
            "not a regular file",
        ),
        ("read_file", json!({"path": "/tmp/binary"}), "binary"),
        (
            "read_file",
            json!({"path": "port.txt", "offset": 9}),
            "only 1 lines",
        ),
        ("read_file", json!({"path": "a\0b"}), "nul byte"),
        (
            "read_file",
            json!({"file": "port.txt"}),
            "missing field `path`",
        ),
        ("read_file", json!("{not json"), "not a valid JSON object"),
        (
            "write_file",
            json!({"path": "/usr/x", "content": ""}),
            "Read-only",
        ),
        (
            "edit_file",
            json!({"path": "port.txt", "old": "9", "new": "1"}),
            "Read the file again",
        ),
        (
            "search_code",
            json!({"pattern": "f("}),
            "escape any literal",
        ),
        ("list_files", json!({"path": "nowhere"}), "does not exist"),
        ("bash", json!({}), "Use one of: read_file"),
        (
            "submit",
            json!({"title": " ", "summary": "", "commit_message": ""}),
            "with a title",
        ),
    ];

    let results = world
        .results(
            cases
                .iter()
                .map(|(name, input, _)| call(name, input.clone())),
        )
        .await;

    assert_eq!(results.len(), cases.len());
    results
        .iter()
        .zip(cases)
        .for_each(|(result, (.., remedy))| assert_has(result, remedy));
}

#[tokio::test]
async fn a_search_sees_letters_and_line_ends_as_a_reader_does() {
    let world = World::new().await;
    world.commit(&[("dir/a.txt", "Café\r\nÉTÉ\r\n")]);
    let search = |pattern| call("search_code", json!({"pattern": pattern, "path": "link"}));

    let results = world
        .results([sh("ln -s dir link"), search("Caf.$"), search("(?i)été")])
        .await;

    assert_eq!(results[1..], ["dir/a.txt:1:Café\n", "dir/a.txt:2:ÉTÉ\n"]);
}
