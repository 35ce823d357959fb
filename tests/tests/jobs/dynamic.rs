//! Spawning jobs, and connecting jobs that were started apart.

use tessera_tests::Job;

fn service(role: &str, test: &str) -> Job<'static> {
    Job::new("dynamic/service").arg(role).arg(format!("{test} {}", std::process::id()))
}

#[test]
fn parents_and_children_form_one_communicator() {
    for job in [Job::new("dynamic/spawn"), Job::new("dynamic/spawn").without_launcher()] {
        let outcome = job.arg("hello").run();
        assert_eq!(outcome.succeeds().stdout.matches("child of program 0 got <hello>").count(), 3);
    }
}

#[test]
fn each_spawned_program_gets_its_own_arguments_and_hints() {
    Job::new("dynamic/spawn")
        .arg("multiple")
        .in_folder("/usr")
        .run()
        .succeeds()
        .prints("child of program 0 got <a : 'b' $c> in /usr, plain")
        .prints("child of program 1 got <second> in /, red");
}

#[test]
fn a_job_can_spawn_more_processes_in_turn_than_it_can_hold_at_once() {
    Job::new("dynamic/spawn").arg("often").run().succeeds().is_quiet();
}

#[test]
fn a_spawn_that_fails_is_an_error_on_every_rank() {
    Job::new("dynamic/spawn").arg("failures").run().succeeds().is_quiet();
    Job::new("dynamic/spawn").arg("failures").without_launcher().run().succeeds().is_quiet();
}

#[test]
fn a_child_that_crashes_ends_its_parents() {
    for job in [Job::new("dynamic/spawn"), Job::new("dynamic/spawn").without_launcher()] {
        job.arg("crash").run().fails().reports_once("of spawned job 1").reports("SIGSEGV");
    }
}

#[test]
fn separate_jobs_meet_through_the_name_service() {
    let mut server = service("server", "meeting").start();
    server.wait_for("listening");
    service("client", "meeting").run().succeeds().is_quiet();
    server.wait().succeeds();
    service("client", "meeting").run().fails().reports("has published the name");
}

#[test]
fn mistakes_with_ports_and_names_have_their_error_classes() {
    service("errors", "mistakes").run().succeeds().is_quiet();
}

#[test]
fn two_processes_join_over_a_socket() {
    Job::new("dynamic/join").without_launcher().run().succeeds().is_quiet();
}
