//! Does one of everything for which a component is selected.

use std::path::Path;
use std::rc::Rc;

use tessera_arguments::constants::{BYTE, COMM_WORLD, DOUBLE, INT};
use tessera_arguments::{Address, DatatypeId, Status, Twin};
use tessera_engine::{Communicator, Datatype, Object, WorkerObject, WorkerRef, hooks};
use tessera_mca::verdict::{Record, Verdict, record, take_records};
use tessera_sdk::Result;

const WINDOW_BYTES: usize = 4096;

#[derive(Default)]
pub struct Probe {
    pub steps: Vec<Step>,
    /// The name and exclusivity of each btl that the pml has.
    pub transports: Vec<(String, u32)>,
}

pub struct Step {
    /// The framework that it was meant to try. None is start-up.
    pub framework: Option<&'static str>,
    pub occasion: &'static str,
    pub records: Vec<Record>,
}

impl Probe {
    pub fn run(&mut self) -> Result<()> {
        self.step(None, "", start)?;
        let world = &Communicator::lookup(COMM_WORLD)?;
        for btl in world.worker().host()?.transports()? {
            self.transports.push((btl.name().to_string(), btl.merit().exclusivity));
        }
        self.step(Some("btl"), "", || greet_peers(world))?;
        self.step(Some("coll"), "", || tessera_procedures::barrier(world))?;
        self.step(Some("datatype"), "for a vector", || pack(vector()?, world))?;
        self.step(Some("datatype"), "for a struct", || pack(structure()?, world))?;
        self.step(Some("datatype"), "for external32", pack_external)?;
        // A build may leave out these two frameworks, and still run most programs.
        _ = self.step(Some("osc"), "", || make_windows(world));
        _ = self.step(Some("io"), "", || {
            tessera_procedures::component_for(world.worker(), Path::new("."), &[]).map(drop)
        });
        Ok(())
    }

    fn step(
        &mut self,
        framework: Option<&'static str>,
        occasion: &'static str,
        action: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let outcome = action();
        let mut records = take_records();
        if let (Err(error), Some(framework)) = (&outcome, framework) {
            records.push(Record::Remark { speaker: framework.into(), message: error.to_string() });
        }
        self.steps.push(Step { framework, occasion, records });
        outcome
    }
}

fn start() -> Result<()> {
    WorkerRef::FIRST.with(hooks::suppress);
    tessera_procedures::init()?;
    for hook in hooks::selected()? {
        record("hook", hook.name(), Verdict::Chosen, format_args!("by name"));
    }
    Ok(())
}

pub fn finish() -> Result<()> {
    tessera_procedures::finalize()
}

/// Each rank sends to itself and to both its neighbours. Rank 0's are the nearest and the farthest.
fn greet_peers(world: &Rc<Communicator>) -> Result<()> {
    let (byte, none) = (&Datatype::lookup(BYTE)?, Address::NULL);
    let after = |distance| ((world.rank() + distance) % world.size()) as i32;
    for distance in [0, 1, world.size() - 1] {
        let (to, from) = (after(distance), after(world.size() - distance % world.size()));
        let status = &mut Status::default();
        tessera_procedures::sendrecv(none, 0, byte, to, 0, none, 0, byte, from, 0, world, status)?;
    }
    Ok(())
}

fn vector() -> Result<DatatypeId> {
    tessera_procedures::type_vector(16, 1, 2, &Datatype::lookup(DOUBLE)?, Twin::Int)
}

fn structure() -> Result<DatatypeId> {
    tessera_procedures::type_create_struct(&[1, 3], &[0, 8], &[INT, DOUBLE], Twin::Int)
}

fn pack(id: DatatypeId, world: &Communicator) -> Result<()> {
    let datatype = Datatype::lookup(id)?;
    tessera_procedures::type_commit(&datatype)?;
    let (mut data, mut packed) =
        (vec![0; datatype.extent() as usize], vec![0; datatype.size() as usize]);
    let (from, to) = (Address(data.as_mut_ptr()), Address(packed.as_mut_ptr()));
    tessera_procedures::pack(from, 1, &datatype, to, datatype.size(), &mut 0, world.outline())
}

fn pack_external() -> Result<()> {
    let (int, mut data, mut packed) = (Datatype::lookup(INT)?, [0; 4], [0; 4]);
    let (from, to) = (Address(data.as_mut_ptr()), Address(packed.as_mut_ptr()));
    tessera_procedures::pack_external("external32", from, 1, &int, to, 4, &mut 0)
}

fn make_windows(world: &Rc<Communicator>) -> Result<()> {
    use tessera_procedures::{win_allocate, win_create, win_create_dynamic, win_free};
    let (mut memory, size) = (vec![0; WINDOW_BYTES], WINDOW_BYTES as i64);
    win_free(&mut win_allocate(size, 1, None, world)?.1)?;
    win_free(&mut win_create(Address(memory.as_mut_ptr()), size, 1, None, world)?)?;
    win_free(&mut win_create_dynamic(None, world)?)
}
