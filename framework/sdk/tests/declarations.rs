//! The declaration macros, as a component uses them.

use std::sync::Mutex;

use tessera_sdk::metric::{Listener, Values};
use tessera_sdk::{HostHandle, Result, ThreadLevel, component, fail, metric, parameter};

tessera_sdk::choices! {
    enum Tree { Flat = -1 => "flat" | "linear", Binomial = 6 => "binomial" }
}

tessera_sdk::parameter! {
    /// A size,
    /// on two lines.
    static LIMIT: Size = 4 << 30, level 4, range 64..=usize::MAX;
    /// An integer.
    static OFFSET: Integer = -3, level 5, range -5..=5;
    /// A real.
    static SECONDS: Real = 0.5, level 1, range 0.0..=2.0;
    /// A flag.
    static ENABLE: Flag = true, level 9;
    /// Text.
    static DEVICE: Text = "lo", level 2;
    /// A choice.
    static TREE: Choice<Tree> = Tree::Binomial, level 2;
}

tessera_sdk::metric! {
    /// A level.
    static QUEUED: Level;
    /// A state.
    static LAST_TREE: State<Tree>;
    /// An event.
    static ARRIVED: Event<2> = ["source", "size"];
}

tessera_sdk::export_component! {
    /// A component.
    framework: pml, name: "pigeon", priority: 5, open: open, max_thread_level: ThreadLevel::FUNNELED,
}

fn open(_: &'static HostHandle) -> Result<tessera_sdk::pml::PmlHandle> {
    fail!(OTHER, "this host has no loft")
}

#[test]
fn parameters_hold_their_defaults_until_they_are_set() {
    let values =
        || (LIMIT.get(), OFFSET.get(), SECONDS.get(), ENABLE.get(), DEVICE.get(), TREE.get());
    assert_eq!(values(), (4 << 30, -3, 0.5, true, "lo", Tree::Binomial));
    ENABLE.set(false);
    DEVICE.set("eth0");
    TREE.set(Tree::Flat);
    assert_eq!(values(), (4 << 30, -3, 0.5, false, "eth0", Tree::Flat));
}

#[test]
fn the_host_finds_every_declaration() {
    assert_eq!((parameter::declared().count(), metric::declared().count()), (6, 3));
    let limit = parameter::declared().find(|found| found.label.name() == "limit").unwrap();
    assert_eq!(
        (limit.label.help(), limit.range()),
        ("A size, on two lines.", Some([64, u64::MAX]))
    );
    let pigeon = component::linked().next().unwrap();
    assert_eq!((pigeon.priority, pigeon.max_thread_level), (5, ThreadLevel::FUNNELED));
    assert_eq!(pigeon.label.crate_name(), limit.label.crate_name());
}

#[test]
fn levels_and_states_show_their_last_value() {
    QUEUED.raise(3);
    QUEUED.lower(1);
    assert_eq!((QUEUED.get(), LAST_TREE.0.value() as i32), (2, -1));
    LAST_TREE.set(Tree::Binomial);
    assert_eq!(LAST_TREE.0.value(), 6);
}

#[test]
fn an_event_is_computed_only_for_a_listener() {
    static HEARD: Mutex<Vec<(usize, Vec<i64>)>> = Mutex::new(Vec::new());
    extern "C" fn notify(token: usize, values: Values<'_>) {
        HEARD.lock().unwrap().push((token, values.to_vec()));
    }
    ARRIVED.emit(|| panic!("nobody listens"));
    ARRIVED.0.listen(Some(&Listener { notify, token: 7 }));
    ARRIVED.emit(|| [1, 64]);
    assert_eq!(*HEARD.lock().unwrap(), [(7, vec![1, 64])]);
}
