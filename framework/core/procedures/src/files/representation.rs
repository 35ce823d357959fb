//! Data representations: how values look in a file.

use std::sync::Arc;

use parking_lot::Mutex;
use tessera_arguments::constants::MAX_DATAREP_STRING;
use tessera_arguments::{Address, ConvertData, FileExtent};
use tessera_engine::accelerator::{Form, Staged};
use tessera_engine::{Datatype, Object, Shared};
use tessera_sdk::io::Direction;
use tessera_sdk::{BufferMut, Result, error, fail};

static REGISTERED: Mutex<Vec<Arc<UserDefined>>> = Mutex::new(Vec::new());

#[derive(Clone)]
pub enum Representation {
    Native,
    /// MPI lets the library choose. It is the same as native.
    Internal,
    External32,
    User(Arc<UserDefined>),
}

pub struct UserDefined {
    pub name: String,
    /// `None` leaves the data as it is in memory.
    pub read: Option<ConvertData>,
    pub write: Option<ConvertData>,
    pub extent: FileExtent,
}

impl Representation {
    pub fn named(name: &str) -> Result<Self> {
        let registered = REGISTERED.lock();
        let predefined = [Self::Native, Self::Internal, Self::External32].into_iter();
        let mut all = predefined.chain(registered.iter().cloned().map(Self::User));
        all.find(|representation| representation.name() == name).ok_or_else(|| {
            error!(
                UNSUPPORTED_DATAREP,
                "\"{name}\" is not native, internal, external32 or a registered representation"
            )
        })
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Native => "native",
            Self::Internal => "internal",
            Self::External32 => "external32",
            Self::User(user) => &user.name,
        }
    }

    /// A type with the layout that `datatype` has in a file.
    pub fn in_file(&self, datatype: &Shared<Datatype>) -> Result<Shared<Datatype>> {
        match self {
            Self::Native | Self::Internal => Ok(datatype.clone()),
            Self::External32 => datatype.external32_in_file(),
            Self::User(user) => datatype.in_file(&mut |predefined| user.extent_of(predefined)),
        }
    }

    /// The size in memory of the values in the first `bytes` of converted data.
    pub fn size_in_memory(&self, datatype: &Datatype, bytes: usize) -> Result<usize> {
        let mut extent = |predefined: &Datatype| match self {
            Self::Native | Self::Internal => Ok(predefined.size()),
            Self::External32 => Ok(predefined.external32_size()),
            Self::User(user) => user.extent_of(predefined),
        };
        Ok(datatype.size_of_values_in(bytes as i64, &mut extent)? as usize)
    }

    /// The bytes in the file of one element of `datatype`, if data that goes this way is converted.
    pub fn converted_size(
        &self,
        datatype: &Shared<Datatype>,
        direction: Direction,
    ) -> Result<Option<usize>> {
        match self {
            Self::Native | Self::Internal => Ok(None),
            Self::External32 => Ok(Some(datatype.external32_size() as usize)),
            Self::User(user) => match self.in_file(datatype)?.size() {
                size if user.function(direction).is_some() => Ok(Some(size as usize)),
                size if size == datatype.size() => Ok(None),
                _ => fail!(
                    CONVERSION,
                    "\"{}\" changes the size of the data, but does not convert it",
                    user.name
                ),
            },
        }
    }

    /// Converts between the first `size` bytes of data in `buffer` and their form in the file.
    pub fn convert(
        &self,
        direction: Direction,
        datatype: &Datatype,
        buffer: &BufferMut<'_>,
        size: usize,
        in_file: &mut [u8],
    ) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        let staged = Staged::new(*buffer, Form::Typed)?;
        // A read may end inside an element.
        if direction == Direction::WRITE || size < buffer.size() {
            staged.fill()?;
        }
        let buffer = &staged.buffer();
        match (self, direction) {
            (Self::User(user), _) => user.convert(direction, datatype, buffer, size, in_file)?,
            (_, Direction::READ) => _ = datatype.external32_convertor(buffer)?.unpack(in_file),
            _ => _ = datatype.external32_convertor(buffer)?.pack(in_file),
        }
        staged.finish(if direction == Direction::READ { size } else { 0 })
    }
}

impl UserDefined {
    pub fn register(self) -> Result<()> {
        if !(1..MAX_DATAREP_STRING as usize).contains(&self.name.len()) {
            fail!(
                ARG,
                "datarep has {} bytes, but must have 1 to {}",
                self.name.len(),
                MAX_DATAREP_STRING - 1
            );
        }
        if Representation::named(&self.name).is_ok() {
            fail!(DUP_DATAREP, "the representation \"{}\" exists already", self.name);
        }
        REGISTERED.lock().push(Arc::new(self));
        Ok(())
    }

    fn extent_of(&self, predefined: &Datatype) -> Result<i64> {
        let (name, datatype) = (&self.name, predefined.name.get());
        match (self.extent)(predefined.id()) {
            Ok(extent @ 1..) => Ok(extent),
            Ok(extent) => fail!(CONVERSION, "\"{name}\" gives {datatype} the extent {extent}"),
            Err(code) => fail!(
                CONVERSION,
                "the extent function of \"{name}\" returned {code} for {datatype}"
            ),
        }
    }

    fn function(&self, direction: Direction) -> Option<&ConvertData> {
        if direction == Direction::READ { self.read.as_ref() } else { self.write.as_ref() }
    }

    fn convert(
        &self,
        direction: Direction,
        datatype: &Datatype,
        buffer: &BufferMut<'_>,
        size: usize,
        in_file: &mut [u8],
    ) -> Result<()> {
        let Some(function) = self.function(direction) else { return Ok(()) };
        // A file may end inside a value.
        let values =
            (0..=size as i64).rev().find_map(|bytes| datatype.typemap().elements_in(bytes));
        // The user may have freed the type while a nonblocking read went on.
        let is_freed = Datatype::table().find(datatype.id()).is_none();
        let handle = if is_freed { datatype.lend()? } else { datatype.id() };
        let returned = function(
            Address(buffer.address()),
            handle,
            values.unwrap_or(0),
            Address(in_file.as_mut_ptr()),
            0,
        );
        if is_freed {
            Datatype::table().remove(handle);
        }
        returned.map_err(|code| {
            error!(CONVERSION, "a conversion function of \"{}\" returned {code}", self.name)
        })
    }
}
