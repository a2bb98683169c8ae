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
        "read_file edit_file write_file list_files search_code run_command update_plan submit ask";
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
        ("read_file", json!({"offset": 1}), "missing field `path`"),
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

#[tokio::test]
async fn tools_forgive_what_is_plain_and_guess_nothing() {
    let world = World::new().await;
    let long = format!("{}needle{}\n", "é".repeat(380), "z".repeat(5000));
    world.write("sjis.txt", b"\x82\xa0 = 1\n");
    world.commit(&[
        ("a.txt", "1\n2\n3\n4\n5\n6\n7\n8\n9\n"),
        ("long.js", &long),
        ("bom.txt", "\u{feff}a"),
    ]);

    let results = world
        .results([
            call("run_command", json!({"command": "rm a.txt", "cwd": "web"})),
            call(
                "read_file",
                json!({"file_path": "a.txt", "offset": "2", "limit": "1"}),
            ),
            call(
                "edit_file",
                json!({"path": "a.txt", "old_string": "5", "new_string": "five"}),
            ),
            call("search_code", json!({"pattern": "five", "context": 1})),
            call("search_code", json!({"pattern": "needle"})),
            call(
                "edit_file",
                json!({"path": "sjis.txt", "old": "1", "new": "あ"}),
            ),
            call("write_file", json!({"path": "sjis.txt", "content": "あ"})),
            call("write_file", json!({"path": "bom.txt", "content": "b"})),
            call("write_file", json!({"path": "~/note", "content": "home"})),
            call("read_file", json!({"path": "$HOME/note"})),
            sh(r"printf '\e[1;31mred\e[0m '; cat ~/note; git status --short"),
        ])
        .await;

    assert_has(&results[0], "no argument `cwd`");
    assert!(results[1].starts_with("2\t2\n["));
    assert!(results[2].ends_with("reads:\n2\t2\n3\t3\n4\t4\n5\tfive\n6\t6\n7\t7\n8\t8\n"));
    assert_eq!(results[3], "a.txt-4-4\na.txt:5:five\na.txt-6-6\n");
    assert_has(&results[4], "ééneedlezz");
    assert_has(&results[5], "not in UTF-8");
    assert_has(&results[6], "not in UTF-8");
    assert_eq!(results[9], "1\thome\n");
    assert_eq!(results[10], "red home M a.txt\n M bom.txt\n");
    assert_eq!(
        world.git_bytes(&["show", "out:bom.txt"]),
        "\u{feff}b".as_bytes()
    );
}

#[tokio::test]
async fn read_file_shows_an_image_or_says_that_it_cannot() {
    let picture = fake_github::png(8, 8);
    for (provider, is_blind) in PROVIDERS
        .into_iter()
        .flat_map(|it| [(it, false), (it, true)])
    {
        let world = World::with_provider(provider).await;
        world.write("logo.png", &picture);
        world.commit(&[]);
        if is_blind {
            world.model.blind();
        }
        let look = || call("read_file", json!({"path": "logo.png"}));

        let results = world
            .results([look(), look(), sh("echo 1 > port.txt")])
            .await;

        let seen = world.model.requests().pop().unwrap().images();
        if is_blind {
            assert_has(&results[0], "cannot be shown");
        } else {
            assert_eq!(seen, vec![("image/png".into(), picture.clone()); 2]);
        }
    }
}

#[tokio::test]
async fn a_gpt_models_patch_applies_whole_or_not_at_all() {
    let world = World::with_provider("openai").await;
    world.commit(&[("old.txt", "a\r\nb\r\n"), ("gone.txt", "x\n")]);
    let twice = "*** Begin Patch\n*** Update File: port.txt\n+a\n*** Update File: /workspace/port.txt\n+b\n*** End Patch";
    let patch = |port: &str| {
        let text = format!(
            "*** Begin Patch\n*** Add File: new/one.txt\n+1\n\n+2 \n*** Delete File: gone.txt\n\
             *** Update File: old.txt\n*** Move to: moved/to.txt\n@@\n a\n-b\n+c\n\
             *** Update File: port.txt\n@@\n-{port}\n+1\n*** End Patch\n"
        );
        call("apply_patch", json!({"input": text}))
    };

    let results = world
        .results([
            patch("9"),
            sh("git status --short"),
            patch("0"),
            call("apply_patch", json!({"patch": twice})),
        ])
        .await;

    assert_has(&results[0], "Nothing was changed. In port.txt");
    assert_has(&results[1], "No output");
    assert_eq!(world.git_bytes(&["show", "out:new/one.txt"]), b"1\n\n2 \n");
    assert_has(&results[3], "/workspace/port.txt under one header");
    assert_eq!(
        world.git(&["ls-tree", "-r", "--name-only", "out"]),
        "moved/to.txt\nnew/one.txt\nport.txt"
    );
    assert_eq!(
        world.git_bytes(&["show", "out:moved/to.txt"]),
        b"a\r\nc\r\n"
    );
}
