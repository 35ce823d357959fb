//! Making and freeing windows, and changing the memory of a dynamic one.

use std::cell::Cell;
use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use tessera_arguments::{Address, Id, Kind, WinId};
use tessera_engine::accelerator::{self, kinds};
use tessera_engine::faults::Joint;
use tessera_engine::{
    Attributes, Communicator, Errhandler, HandlerSlot, Info, Name, Shared, WorkerObject, blame,
    create, exchange,
};
use tessera_sdk::osc::{FIRST_HOST_TAG, Flavor};
use tessera_sdk::{Result, Span, error, fail};

use crate::windows::epoch::Epochs;
use crate::windows::members::Members;
use crate::windows::memory::{Demand, Memory};
use crate::windows::selection::{Offer, OnDevice};
use crate::windows::{Window, hints, selection};

tessera_sdk::parameter! {
    /// The most ranks of a window across hosts that each keep a record of every other. In a larger one a
    /// rank learns of a target at its first operation there. Rank 0's value counts.
    static OSC_BASE_LISTED_RANKS: Size = 1024, level 6;
}

/// What a rank tells the others before the window has memory.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Terms {
    unit: usize,
    most_listed: usize,
    offer: Offer,
}

pub fn win_create(
    base: Address,
    size: i64,
    disp_unit: i64,
    info: Option<&Shared<Info>>,
    comm: &Rc<Communicator>,
) -> Result<WinId> {
    if base.is_null() && size > 0 {
        fail!(ARG, "the base is a null pointer, but size is {size}");
    }
    Ok(make(Flavor::CREATE, base, size, disp_unit, info, comm)?.1)
}

pub fn win_allocate(
    size: i64,
    disp_unit: i64,
    info: Option<&Shared<Info>>,
    comm: &Rc<Communicator>,
) -> Result<(Address, WinId)> {
    make(Flavor::ALLOCATE, Address::NULL, size, disp_unit, info, comm)
}

pub fn win_allocate_shared(
    size: i64,
    disp_unit: i64,
    info: Option<&Shared<Info>>,
    comm: &Rc<Communicator>,
) -> Result<(Address, WinId)> {
    make(Flavor::SHARED, Address::NULL, size, disp_unit, info, comm)
}

pub fn win_create_dynamic(info: Option<&Shared<Info>>, comm: &Rc<Communicator>) -> Result<WinId> {
    Ok(make(Flavor::DYNAMIC, Address::BOTTOM, 0, 1, info, comm)?.1)
}

fn make(
    flavor: Flavor,
    base: Address,
    size: i64,
    unit: i64,
    info: Option<&Shared<Info>>,
    parent: &Rc<Communicator>,
) -> Result<(Address, WinId)> {
    parent.require_intra()?;
    let demand = Demand::new(base, checked_size(size)?, info);
    let Ok(unit @ 1..) = usize::try_from(unit) else {
        fail!(DISP, "the displacement unit is {unit}, but must be positive");
    };

    let hints = hints::initial(flavor, info);
    accelerator::follow_drivers()?;
    let on_device = match flavor {
        Flavor::CREATE if size > 0 && accelerator::is_on_device(base.0.addr())? => OnDevice::Surely,
        Flavor::DYNAMIC if accelerator::is_any_open() && !kinds::are_all_on_host(&hints) => {
            OnDevice::Perhaps
        }
        _ => OnDevice::Never,
    };

    let worker = parent.worker();
    let communicator = worker.block_on(create::duplicate(parent))?;
    let handle = communicator.to_handle();
    communicator.serve(parent, Joint::AlsoFrom(FIRST_HOST_TAG));
    let set_up = || {
        let (host, tag) = (worker.host()?, communicator.next_creation_tag());
        let offer = Offer::new(worker, on_device);
        let terms = Terms { unit, most_listed: OSC_BASE_LISTED_RANKS.get(), offer };
        let all = worker.block_on(exchange::allgather(&communicator, tag, terms))?;
        let (units, most_listed) = (all.project(|terms| terms.unit), all.get(0).most_listed);
        let offers = all.project(|terms| terms.offer);
        let is_listed =
            handle.size() <= most_listed || flavor == Flavor::SHARED || handle.shares_memory()?;
        let mut memory = match is_listed {
            true => worker.block_on(Memory::provide(worker, &handle, flavor, demand))?,
            false => worker.block_on(Memory::provide_unlisted(host, &handle, flavor, demand))?,
        };
        Ok((selection::choose(&communicator, flavor, &mut memory, &offers)?, units, memory))
    };
    let ((module, takes_devices), units, memory) =
        set_up().inspect_err(|error| communicator.desert(error))?;
    communicator.end_service(Ok(())).inspect_err(|_| _ = module.close())?;
    if matches!(on_device, OnDevice::Surely) {
        communicator.take_device_buffers();
    }
    let window = Window {
        members: Members::new(&memory, units, flavor, &module),
        attendance: module.needs_progress().then(|| worker.keep_attended()),
        module,
        epochs: Epochs::default(),
        id: Window::table().reserve()?,
        flavor,
        takes_devices,
        communicator,
        memory,
        name: Name::default(),
        hints,
        errhandler: HandlerSlot::new(Kind::Win, Errhandler::fatal()),
        attributes: Attributes::default(),
        calls_until_poll: Cell::new(1),
        has_stored: Cell::new(false),
    };
    let (base, id) = (Address(window.own_part().mapped), window.id);
    let window = Rc::new(window);
    tessera_engine::hang::explain_in_reports(worker, Rc::<Window>::downgrade(&window));
    Window::table().fill(worker, id, window);
    Ok((base, id))
}

pub fn win_free(win: &mut WinId) -> Result<()> {
    let window = Window::lookup(*win)?;
    // After a death, an epoch may be impossible to end.
    if !window.communicator.is_impaired() {
        window.epochs.require_no_access()?;
        window.epochs.require_no_exposure()?;
    }
    window.attributes.clear(window.id)?;
    let met = match window.barrier() {
        Err(error) if !error.class().is_fault() => return Err(error),
        met => met.inspect_err(|error| window.communicator.desert(error)),
    };
    window.module.close()?;
    if met.is_ok() {
        window.memory.give_back();
    }
    Window::table().remove(window.worker(), std::mem::replace(win, WinId::NULL));
    met.inspect_err(|_| blame(&**window))
}

pub fn win_attach(win: &Window, base: Address, size: i64) -> Result<()> {
    require_dynamic(win)?;
    if base.is_null() && size > 0 {
        fail!(ARG, "the base is a null pointer, but size is {size}");
    }
    let size = checked_size(size)?;
    if size > 0 && accelerator::is_on_device(base.0.addr())? {
        if !win.takes_devices {
            fail!(
                RMA_ATTACH,
                "the window takes no memory of a device; that needs osc/pt2pt, and the driver loaded or \
                 {} set to its kind as the window is made",
                kinds::ASSERTION
            );
        }
        win.communicator.take_device_buffers();
    }
    // SAFETY: MPI makes the user keep it valid until it is detached.
    #[expect(unsafe_code)]
    win.module.attach(unsafe { Span::new(base.0, size) })
}

pub fn win_detach(win: &Window, base: Address) -> Result<()> {
    require_dynamic(win)?;
    win.module.detach(base.0.addr())
}

fn require_dynamic(win: &Window) -> Result<()> {
    if win.flavor != Flavor::DYNAMIC {
        fail!(RMA_FLAVOR, "the window was not made by MPI_Win_create_dynamic");
    }
    Ok(())
}

fn checked_size(size: i64) -> Result<usize> {
    usize::try_from(size).map_err(|_| error!(SIZE, "size is {size}, but must not be negative"))
}
