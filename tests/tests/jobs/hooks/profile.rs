//! `hook/profile`: its numbers, and its page in a browser.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use tessera_tests::{Installation, Job, Outcome, Run, marked_lines, tool};

use super::{HOSTILE, files_in, simulated};

const PAGE: &str = "tessera-profile.html";

struct Profile {
    outcome: Outcome,
    summary: Value,
    folder: TempDir,
}

fn profile(job: Job) -> Profile {
    let folder = TempDir::new().unwrap();
    let outcome = job.options(["--profile"]).in_folder(folder.path()).run();
    outcome.succeeds().reports_once("The full report is in ");
    Profile { outcome, summary: summary_in(folder.path()), folder }
}

fn summary_in(folder: &Path) -> Value {
    assert_eq!(files_in(folder), [PAGE]);
    let page = fs::read_to_string(folder.join(PAGE)).unwrap();
    serde_json::from_str(between(&page, "application/json\">", "</script>")).unwrap()
}

/// The row for the line of `hooks/losses` that has this mark.
fn line<'a>(summary: &'a Value, mark: &str) -> &'a Value {
    let (place, lines) =
        (&marked_lines("hooks/losses", mark)[0], summary["lines"].as_array().unwrap());
    lines.iter().find(|line| line["place"].as_str().unwrap().ends_with(place)).unwrap()
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).and_then(|(_, rest)| rest.split_once(end)).unwrap().0
}

/// The document after its scripts have run, and then `script`, without their own text.
fn in_browser(folder: &Path, script: &str) -> Option<String> {
    let mut chromium = Command::new(tool("chromium")?);
    let page = folder.join("driven.html");
    fs::write(
        &page,
        fs::read_to_string(folder.join(PAGE)).unwrap() + &format!("<script>{script}</script>"),
    )
    .unwrap();
    chromium.env("HOME", folder).env("XDG_CONFIG_HOME", folder);
    chromium.args(["--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr"]);
    chromium.args([
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-size=1200,900",
        "--dump-dom",
    ]);
    let outcome = chromium.arg(&page).run_within(120);
    outcome.succeeds().never_says(":CONSOLE");
    Some(between(&outcome.stdout, "<head>", "<script id=").to_owned())
}

#[test]
fn calls_bytes_and_flows_are_counted() {
    let Profile { outcome, summary, .. } = profile(Job::new("hooks/patterns").ranks(4));
    outcome.reports_once("Profile of patterns: 4 ranks").reports("Time in MPI by rank:\n   0: ");
    // Each is the sum of four ranks' calls, with integers of four bytes.
    for (name, calls, bytes) in [
        ("MPI_Send", 16, 16 * (9 + 10 + 11)),
        ("MPI_Recv", 8, 16 * 8),
        ("MPI_Sendrecv", 4, 16 * 2),
        ("MPI_Send_init", 4, 0),
        ("MPI_Startall", 4, 16 * (5 + 99)),
        ("MPI_Barrier", 4, 0),
        ("MPI_Allgather", 4, 16 * 17),
        ("MPI_Alltoall", 4, 16 * 4 * 18),
        ("MPI_Scatterv", 4, 4 * 10),
        ("MPI_Alltoallv", 4, 16 * 10),
    ] {
        let procedure = &summary["procedures"][name];
        assert_eq!(
            (&procedure["calls"], &procedure["bytes"]),
            (&json!(calls), &json!(bytes)),
            "{name}"
        );
    }
    let ring =
        [0, 1, 2, 3].map(|rank| json!([[rank, (rank + 1) % 4], {"messages": 11, "bytes": 264}]));
    assert_eq!(summary["flows"], json!(ring));
    let messages: Vec<_> = summary["sizes"].as_array().unwrap().iter().map(|it| &it[0]).collect();
    assert_eq!(json!(messages[..7]), json!([0, 0, 0, 4, 8, 16, 16]));
}

#[test]
fn time_goes_to_lines_and_communicators_and_a_late_rank_is_named() {
    let Profile { outcome, summary, folder } = profile(Job::new("hooks/losses").ranks(3));
    assert_eq!(
        ["late", "thrice", "once"].map(|mark| line(&summary, mark)["calls"].clone()),
        [6, 9, 3]
    );
    let late = line(&summary, "late");
    assert!(late["waiting"].as_f64().unwrap() > 0.5 * late["seconds"].as_f64().unwrap(), "{late}");
    let communicators: Vec<(String, Value)> =
        serde_json::from_value(summary["communicators"].clone()).unwrap();
    let calls_on = |name: &str| {
        &communicators.iter().find(|(known, _)| known.contains(name)).unwrap().1["calls"]
    };
    assert_eq!([&marked_lines("hooks/losses", "made")[0], "<rows>"].map(calls_on), [9, 6]);

    let (place, verdict) = (
        format!("MPI_Allreduce at {} in main", late["place"].as_str().unwrap()),
        "Rank 1 tends to come last.",
    );
    outcome.reports(&format!("The largest losses:\n  {place}\n")).reports(verdict);
    let Some(page) = in_browser(folder.path(), "") else { return };
    let first = between(&page, "<ol id=\"losses\"><li>", "</li>");
    assert!(
        first.contains(&place)
            && first.ends_with(verdict)
            && page.contains("<td>&lt;rows&gt;</td>"),
        "{first}"
    );
}

#[test]
fn a_job_that_is_killed_or_out_of_time_leaves_its_profile() {
    let folder = TempDir::new().unwrap();
    let job = Job::new("hooks/losses").arg("stall").options(["--profile", "--timeout", "4"]);
    job.in_folder(folder.path()).run().exits_with(124).reports("The job did not finish");
    let summary = summary_in(folder.path());
    assert_eq!(
        (&line(&summary, "late")["calls"], &summary["has_finished"]),
        (&json!(3), &json!(false))
    );
    assert!(line(&summary, "late")["waiting"].as_f64().unwrap() > 1.0);

    Job::new("hooks/phases")
        .arg("die")
        .options(["--profile"])
        .in_folder(folder.path())
        .run()
        .exits_with(137);
    assert_eq!(summary_in(folder.path())["procedures"]["MPI_Send"]["calls"], 2);
}

#[test]
fn an_ending_that_is_not_written_is_refused() {
    let folder = TempDir::new().unwrap();
    for option in ["--profile=a.otf2", "--trace=a.otf2"] {
        let job = Job::new("hooks/phases").options([option]).in_folder(folder.path());
        job.run().fails().reports("cannot be written as .otf2");
        assert!(files_in(folder.path()).is_empty());
    }
}

#[test]
fn time_goes_to_its_category_and_none_while_paused() {
    let Profile { summary, outcome, .. } = profile(Job::new("hooks/phases"));
    let [_, (hostile, _), (sleepy, times)]: [(String, [f64; 6]); 3] =
        serde_json::from_value(summary["categories"].clone()).unwrap();
    assert_eq!([hostile, sleepy], [HOSTILE, "__proto__"]);
    assert!(times[0] >= 0.1, "{times:?}");
    assert_eq!(summary["procedures"]["MPI_Barrier"], Value::Null);
    outcome.reports("Imbalance: ");
}

#[test]
fn a_simulated_job_has_the_same_profile_every_time() {
    let [first, second] = [(); 2].map(|()| profile(simulated(Job::new("hooks/patterns").ranks(4))));
    first.outcome.reports("of virtual time, 100.0% in MPI");
    assert_eq!(first.summary, second.summary);
    assert_ne!(first.summary["bins"][0]["host"], first.summary["bins"][1]["host"]);
}

#[test]
fn a_file_that_could_not_be_written_stops_the_job_at_once() {
    for option in ["--profile", "--check"] {
        let folder = TempDir::new().unwrap();
        let job = Job::new("hooks/phases").ranks(4).options([format!("{option}=absent/a.json")]);
        job.in_folder(folder.path())
            .run()
            .fails()
            .reports("cannot write /")
            .reports("absent/a.json");
        assert!(files_in(folder.path()).is_empty());
    }
}

#[test]
fn a_spawned_job_has_files_of_its_own() {
    let folder = TempDir::new().unwrap();
    let job = Job::new("hooks/spawn").ranks(1).options(["--profile=p.html", "--trace=t.json"]);
    job.in_folder(folder.path()).run().succeeds();
    let files = files_in(folder.path());
    let id = between(&files[0], "p", ".html");
    assert_eq!(files, [&format!("p{id}.html"), "p.html", &format!("t{id}.json"), "t.json"]);
}

#[test]
fn the_page_draws_every_rank_and_answers_clicks() {
    for ranks in [4, 64] {
        let Profile { folder, .. } = profile(Job::new("hooks/patterns").ranks(ranks).timeout(120));
        let clicks = "document.querySelector('[value=messages]').click(); document.querySelector('#calls th button').click()";
        let Some(page) = in_browser(folder.path(), clicks) else { return };
        let part = |id: &str| between(&page, &format!("id=\"{id}\""), "</section>");
        assert_eq!(between(&page, "<h1 id=\"title\">", "<"), format!("patterns on {ranks} ranks"));
        assert_eq!(part("ranks").matches("class=\"mark\"").count(), ranks);
        assert_eq!(part("matrix").matches(": 264 B in 11 messages").count(), ranks);
        assert!(part("matrix").contains(&format!("<title>rank {} to rank 0: ", ranks - 1)));
        assert!(part("matrix").contains(">11</text></svg>"), "the key is not in messages");
        assert!(part("sizes").contains(&format!("16 B to under 32 B: {} messages", 4 * ranks)));
        assert_eq!(between(part("calls"), "<td>", "<"), "MPI_Allgather");
        assert!(!page.contains("NaN") && !page.contains("undefined"));
    }
}

#[test]
fn names_stay_text_on_the_page() {
    let programs = TempDir::new().unwrap();
    let program = programs.path().join("<b>&amp;<!--");
    fs::copy(Installation::shared().program("hooks/phases"), &program).unwrap();
    let Profile { folder, .. } = profile(Job::executable(Installation::shared(), program));
    let Some(page) = in_browser(folder.path(), "") else { return };
    assert_eq!(between(&page, "<title>", "</title>"), "&lt;b&gt;&amp;amp;&lt;!-- on 2 ranks");
    for name in [HOSTILE, "__proto__"] {
        assert!(
            page.contains(&format!("<td>{}</td>", name.replace('<', "&lt;").replace('>', "&gt;")))
        );
    }
    assert!(!page.contains("<img") && !page.contains("<b>"));
}
