//! Finds the tally for a call, by its procedure, its place and the object that it is made on.

use rustc_hash::FxHashMap;
use tessera_hook_records::profile::{Label, MAX_NAMES, Object, Sheet, Slot, Tally, Use};
use tessera_sdk::HostHandle;
use tessera_sdk::hook::{Call, Direction, ParameterKind, Procedure};

/// Requests are remembered by the low bits of their handles, so that none has to be forgotten.
const REQUESTS: usize = 1024;

/// An index in `objects`, plus 1. It is 0 for a call that has no object.
type ObjectId = u32;

pub struct Sites {
    host: &'static HostHandle,
    tallies: FxHashMap<(usize, u32, ObjectId), Slot<Tally>>,
    objects: Vec<Object>,
    ids: FxHashMap<Object, ObjectId>,
    by_handle: FxHashMap<i64, ObjectId>,
    by_request: Box<[(i64, ObjectId)]>,
}

/// Where a procedure has its objects. Each `usize` is the position of a parameter.
pub struct Objects {
    given: Option<usize>,
    requests: Option<usize>,
    new_request: Option<usize>,
    /// One that it makes, names or frees.
    changed: Option<usize>,
    ends_object: bool,
}

impl Objects {
    pub fn of(procedure: &Procedure) -> Self {
        let find = |is_request: bool, is_output: bool| {
            procedure.parameters().iter().position(|parameter| {
                let is_of_kind = match parameter.kind {
                    ParameterKind::REQUEST => is_request,
                    ParameterKind::COMMUNICATOR | ParameterKind::WINDOW => !is_request,
                    _ => !is_request && parameter.name() == "fh",
                };
                is_of_kind && is_output == (parameter.direction == Direction::OUT)
            })
        };
        let given = find(false, false);
        Self {
            given,
            requests: find(true, false),
            new_request: find(true, true),
            changed: find(false, true)
                .or(given.filter(|_| procedure.name().ends_with("_set_name"))),
            ends_object: given
                .is_some_and(|it| procedure.parameters()[it].direction == Direction::IN_OUT),
        }
    }
}

impl Sites {
    pub fn new(host: &'static HostHandle) -> Self {
        let (tallies, objects, ids, by_handle) = Default::default();
        Self { host, tallies, objects, ids, by_handle, by_request: vec![(0, 0); REQUESTS].into() }
    }

    /// For a call that begins. Gives its object too, for [`exit`](Self::exit).
    #[inline(always)]
    pub fn enter(
        &mut self,
        call: &Call<'_>,
        objects: &Objects,
        used_for: Use,
        sheet: &mut Sheet,
    ) -> (Slot<Tally>, ObjectId) {
        let (object, caller) =
            (self.object_of(call, objects).unwrap_or(0), call.arguments.caller());
        let key = (caller.unwrap_or(0), call.procedure.index() as u32, object);
        let tally = self.tallies.get(&key).copied().unwrap_or_else(|| {
            std::hint::cold_path();
            let (call, place) =
                (call.procedure.name().into(), self.host.locate_code(caller.as_slice()));
            let object = object.checked_sub(1).map(|index| self.objects[index as usize].clone());
            let tally = sheet.add(&Label::Site { call, place, used_for, object });
            self.tallies.insert(key, tally);
            tally
        });
        (tally, object)
    }

    /// For a call that has succeeded.
    #[inline(always)]
    pub fn exit(&mut self, call: &Call<'_>, objects: &Objects, object: ObjectId) {
        if let Some(request) = objects.new_request.and_then(|it| call.arguments.integer(it, 0)) {
            self.by_request[request as usize % REQUESTS] = (request, object);
        }
        if let Some(parameter) = objects.changed {
            self.learn(call, parameter);
        }
    }

    /// A call on several requests counts for the object of the first.
    #[inline(always)]
    fn object_of(&mut self, call: &Call<'_>, objects: &Objects) -> Option<ObjectId> {
        let arguments = call.arguments;
        let Some(given) = objects.given else {
            let requests = objects.requests?;
            let mut handles = (0..).map_while(|element| arguments.integer(requests, element));
            return handles.find_map(|handle| {
                let (known, object) = self.by_request[handle as usize % REQUESTS];
                (known == handle).then_some(object)
            });
        };
        let handle = arguments.integer(given, 0)?;
        if objects.ends_object {
            return self.by_handle.remove(&handle);
        }
        self.by_handle.get(&handle).copied().or_else(|| self.learn(call, given))
    }

    /// An object goes by its name, or else by the call that has made it.
    #[inline(never)]
    fn learn(&mut self, call: &Call<'_>, parameter: usize) -> Option<ObjectId> {
        let (arguments, handle) = (call.arguments, call.arguments.integer(parameter, 0)?);
        let is_new = call.procedure.parameters()[parameter].direction == Direction::OUT;
        let object = match arguments.name(parameter, 0).map(Object::Named) {
            Some(named) if self.ids.len() < MAX_NAMES || self.ids.contains_key(&named) => named,
            _ if is_new => {
                let place = self.host.locate_code(arguments.caller().as_slice());
                Object::Made { call: call.procedure.name().into(), place }
            }
            _ => return None,
        };
        let id = *self.ids.entry(object).or_insert_with_key(|object| {
            self.objects.push(object.clone());
            self.objects.len() as ObjectId
        });
        self.by_handle.insert(handle, id);
        Some(id)
    }
}
