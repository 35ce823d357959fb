//! The trait that authors implement, and the module that is made from it.

use std::rc::Rc;

use super::{Call, Kind, Module, ModuleHandle};
use crate::{HostHandle, Result, Task, fail};

macro_rules! collectives {
    ($($kind:ident => $method:ident,)*) => {
        /// The algorithms of a module. Each method passes its call down unless it is overridden.
        #[allow(async_fn_in_trait, reason = "tasks never change threads while they are polled")]
        pub trait Collectives: 'static {
            /// Whether the module takes calls of this kind. The others go past it at no cost.
            fn supplies(&self, kind: Kind) -> bool;

            /// Whether the user has asked for its algorithm of this kind, which then outranks all
            /// priorities.
            fn is_forced(&self, _kind: Kind) -> bool {
                false
            }

            /// As [`Module::plan`].
            fn plan<'a>(&'a self, _call: &Call<'a>) -> Option<Task<'a>> {
                None
            }

            $(
                #[doc = concat!("Performs a [`Kind::", stringify!($kind), "`].")]
                async fn $method(&self, call: &Call<'_>) -> Result<()> {
                    call.pass_down().await
                }
            )*
        }

        impl<C: Collectives> Module for Adapter<C> {
            fn supplies(&self, kind: Kind) -> bool {
                Kind::ALL.contains(&kind) && self.collectives.supplies(kind)
            }

            fn is_forced(&self, kind: Kind) -> bool {
                self.collectives.is_forced(kind)
            }

            #[inline]
            fn run(&self, call: &Call<'_>) -> Result<()> {
                match call.kind {
                    $(Kind::$kind => self.block_on(|| self.collectives.$method(call)),)*
                    unknown => unknown_kind(unknown),
                }
            }

            fn start<'a>(self: &Rc<Self>, call: &Call<'a>) -> Task<'a> {
                match call.kind {
                    $(Kind::$kind => {
                        Task::made_by(|| {
                            let (module, call) = (self.clone(), *call);
                            async move { module.collectives.$method(&call).await }
                        })
                    })*
                    unknown => Task::new(async move { unknown_kind(unknown) }),
                }
            }

            fn plan<'a>(&'a self, call: &Call<'a>) -> Option<Task<'a>> {
                self.collectives.plan(call)
            }
        }
    };
}

collectives! {
    BARRIER => barrier,
    BCAST => bcast,
    GATHER => gather,
    GATHERV => gatherv,
    SCATTER => scatter,
    SCATTERV => scatterv,
    ALLGATHER => allgather,
    ALLGATHERV => allgatherv,
    ALLTOALL => alltoall,
    ALLTOALLV => alltoallv,
    REDUCE => reduce,
    ALLREDUCE => allreduce,
    REDUCE_SCATTER => reduce_scatter,
    SCAN => scan,
    EXSCAN => exscan,
    NEIGHBOR_ALLGATHER => neighbor_allgather,
    NEIGHBOR_ALLTOALL => neighbor_alltoall,
}

impl ModuleHandle {
    /// Makes a module that polls blocking calls on the stack, and boxes the others.
    pub fn of(host: &HostHandle, collectives: impl Collectives) -> Self {
        Self::new(Adapter { host: host.clone(), collectives })
    }
}

struct Adapter<C> {
    host: HostHandle,
    collectives: C,
}

impl<C> Adapter<C> {
    /// Not inlined, so that each kind pays only for its own stack frame.
    #[inline(never)]
    fn block_on<F: Future<Output = Result<()>>>(&self, future: impl FnOnce() -> F) -> Result<()> {
        self.host.block_on(future())
    }
}

#[cold]
fn unknown_kind(kind: Kind) -> Result<()> {
    fail!(INTERN, "a coll module was given {kind:?}, which it does not supply")
}
