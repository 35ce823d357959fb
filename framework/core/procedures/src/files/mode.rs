//! The `amode` of an open file.

use tessera_arguments::constants::{
    MODE_APPEND, MODE_CREATE, MODE_DELETE_ON_CLOSE, MODE_EXCL, MODE_RDONLY, MODE_RDWR,
    MODE_SEQUENTIAL, MODE_UNIQUE_OPEN, MODE_WRONLY,
};
use tessera_sdk::{Result, fail, io};

const ACCESS: i32 = MODE_RDONLY | MODE_WRONLY | MODE_RDWR;
const OPTIONS: i32 = MODE_APPEND
    | MODE_CREATE
    | MODE_DELETE_ON_CLOSE
    | MODE_EXCL
    | MODE_SEQUENTIAL
    | MODE_UNIQUE_OPEN;

#[derive(Clone, Copy)]
pub struct AccessMode(i32);

impl AccessMode {
    pub fn new(amode: i32) -> Result<Self> {
        let mode = Self(amode);
        if mode.has(!(ACCESS | OPTIONS)) {
            fail!(AMODE, "amode has bits that are no mode of a file");
        }
        if (amode & ACCESS).count_ones() != 1 {
            fail!(
                AMODE,
                "amode must have just one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR"
            );
        }
        if mode.has(MODE_RDONLY) && mode.has(MODE_CREATE | MODE_EXCL) {
            fail!(AMODE, "MPI_MODE_RDONLY cannot go with MPI_MODE_CREATE or MPI_MODE_EXCL");
        }
        if mode.has(MODE_RDWR) && mode.is_sequential() {
            fail!(AMODE, "MPI_MODE_RDWR cannot go with MPI_MODE_SEQUENTIAL");
        }
        Ok(mode)
    }

    pub fn bits(self) -> i32 {
        self.0
    }

    pub fn reads(self) -> bool {
        !self.has(MODE_WRONLY)
    }

    #[inline(always)]
    pub fn allows(self, direction: io::Direction) -> bool {
        if direction == io::Direction::READ { self.reads() } else { self.writes() }
    }

    pub fn writes(self) -> bool {
        !self.has(MODE_RDONLY)
    }

    pub fn appends(self) -> bool {
        self.has(MODE_APPEND)
    }

    pub fn is_sequential(self) -> bool {
        self.has(MODE_SEQUENTIAL)
    }

    pub fn for_component(self) -> io::Mode {
        io::Mode {
            reads: self.reads(),
            writes: self.writes(),
            creates: self.has(MODE_CREATE),
            is_exclusive: self.has(MODE_EXCL),
            deletes_on_close: self.has(MODE_DELETE_ON_CLOSE),
            ..Default::default()
        }
    }

    fn has(self, bits: i32) -> bool {
        self.0 & bits != 0
    }
}
