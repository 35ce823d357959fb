//! A type map: its data, its bound markers, and the three ways to compose them.

use tessera_sdk::datatype::Primitive;
use tessera_sdk::{Result, fail};

use crate::checked::{Interval, add, subtract};
use crate::normalise;
use crate::shape::{Placed, Shape};

/// How many constructors may be applied on top of one another.
pub const MAX_NESTING: u32 = 1024;

/// What MPI calls a type map: primitive values at displacements, and markers for the bounds.
#[derive(Clone, Debug)]
pub struct Typemap {
    data: Option<Placed>,
    markers: Markers,
    /// The strictest alignment among the primitives, which is a power of two.
    alignment: u32,
    nesting: u32,
    bounds: Interval,
}

/// Where the markers of each kind lie. If there is one, the data has no say in that bound.
#[derive(Clone, Copy, Debug)]
struct Markers {
    lower: Interval,
    upper: Interval,
    /// Where the padding of older types ends. It counts like data, as in a C struct of structs.
    padding: Interval,
}

impl Typemap {
    /// The type map with no entry.
    pub const EMPTY: Self = Self {
        data: None,
        markers: Markers::NONE,
        alignment: 1,
        nesting: 0,
        bounds: Interval::point(0),
    };

    /// `MPI_LB`.
    pub const LOWER_BOUND: Self = Self {
        data: None,
        markers: Markers { lower: Interval::point(0), ..Markers::NONE },
        ..Self::EMPTY
    };

    /// `MPI_UB`.
    pub const UPPER_BOUND: Self = Self {
        data: None,
        markers: Markers { upper: Interval::point(0), ..Markers::NONE },
        ..Self::EMPTY
    };

    /// One value of a machine type. A value-index pair has two entries.
    pub fn primitive(primitive: Primitive) -> Result<Self> {
        if let Some((value, index)) = primitive.pair() {
            let offset = value.size().next_multiple_of(index.alignment()) as i64;
            return Self::concatenate([
                Self::primitive(value),
                Self::primitive(index)?.shifted(offset),
            ]);
        }
        let data = Placed { offset: 0, shape: Shape::run(primitive, 1)? };
        Self::new(Some(data), Markers::NONE, primitive.alignment() as u32)
    }

    /// `size` adjacent bytes, which is how a value lies in a file of another representation.
    pub fn bytes(size: i64) -> Result<Self> {
        Self::primitive(Primitive::BYTE)?.repeat(size, 1)
    }

    /// Bytes of data.
    pub fn size(&self) -> i64 {
        self.data.as_ref().map_or(0, |data| data.shape.size())
    }

    pub fn lower_bound(&self) -> i64 {
        self.bounds.low
    }

    /// The distance from one element of an array of this type to the next; it may be negative.
    pub fn extent(&self) -> i64 {
        self.bounds.high - self.bounds.low
    }

    /// The displacement of the lowest byte of data.
    pub fn true_lower_bound(&self) -> i64 {
        self.data.as_ref().map_or(0, |data| data.offset + data.shape.span().low)
    }

    /// The distance from the lowest byte of data to just past the highest.
    pub fn true_extent(&self) -> i64 {
        self.data.as_ref().map_or(0, |data| data.shape.span().high - data.shape.span().low)
    }

    /// Whether any number of elements is one run of bytes, in packed order.
    pub fn is_dense(&self) -> bool {
        self.data
            .as_ref()
            .is_none_or(|data| data.shape.is_contiguous() && data.shape.size() == self.extent())
    }

    /// The packed size of one element in external32.
    pub fn external32_size(&self) -> i64 {
        self.data.as_ref().map_or(0, |data| data.shape.external32_size())
    }

    pub(crate) fn data(&self) -> Option<&Placed> {
        self.data.as_ref()
    }

    /// Data alone, under explicit bounds.
    pub(crate) fn from_data(data: Option<Placed>, lower_bound: i64, extent: i64) -> Result<Self> {
        let [lower, upper] = [lower_bound, add(lower_bound, extent)?].map(Interval::point);
        Self::new(data, Markers { lower, upper, ..Markers::NONE }, 1)
    }

    #[inline(always)]
    fn new(data: Option<Placed>, markers: Markers, alignment: u32) -> Result<Self> {
        let span = data.as_ref().map_or(Ok(Interval::EMPTY), Placed::span)?;
        // A marker is an entry too, so it counts towards the opposite bound if that has no marker.
        let entries = span.union(markers.lower).union(markers.upper).or(Interval::point(0));
        let low = markers.lower.or(entries).low;
        let high = if markers.upper.is_empty() {
            let end = markers.padding.union(entries).high;
            add(end, subtract(low, end)? & i64::from(alignment - 1))?
        } else {
            markers.upper.high
        };
        let padding = if data.is_some() { Interval::point(high) } else { Interval::EMPTY };
        let bounds = Interval { low, high };
        bounds.length()?;
        Ok(Self { data, markers: Markers { padding, ..markers }, alignment, nesting: 0, bounds })
    }

    /// Records that a constructor made this type map from `older` ones.
    #[inline(always)]
    pub(crate) fn nested_above(self, older: &[&Self]) -> Result<Self> {
        let nesting = older.iter().map(|old| old.nesting).max().unwrap_or(0) + 1;
        if nesting > MAX_NESTING {
            fail!(TYPE, "datatypes may be nested {MAX_NESTING} deep, and this one would be deeper");
        }
        Ok(Self { nesting, ..self })
    }

    /// The same data under other bounds.
    pub fn resized(&self, lower_bound: i64, extent: i64) -> Result<Self> {
        let resized = Self::from_data(self.data.clone(), lower_bound, extent)?;
        Ok(Self { alignment: self.alignment, ..resized })
    }

    #[inline(always)]
    pub(crate) fn shifted(self, offset: i64) -> Result<Self> {
        if offset == 0 {
            return Ok(self);
        }
        let data = self.data.map(|data| data.shifted(offset)).transpose()?;
        Self::new(data, self.markers.spread(Interval::point(offset))?, self.alignment)
    }

    /// `count` copies, `stride` bytes apart.
    #[inline(always)]
    pub(crate) fn repeat(&self, count: i64, stride: i64) -> Result<Self> {
        match count {
            0 => return Ok(Self::EMPTY),
            1 => return Ok(self.clone()),
            _ => {}
        }
        let markers = self.markers.spread(Interval::progression(0, count, stride)?)?;
        let data = self.data.as_ref().map(|Placed { offset, shape }| -> Result<_> {
            Ok(Placed { offset: *offset, shape: normalise::stride(shape, count, stride)? })
        });
        Self::new(data.transpose()?, markers, self.alignment)
    }

    /// An array of `count` elements.
    #[inline(always)]
    pub(crate) fn array(&self, count: i64) -> Result<Self> {
        self.repeat(count, self.extent())
    }

    /// For each `(offset, count)`, an array of that many elements.
    pub(crate) fn arrays_at(&self, mut blocks: Vec<(i64, i64)>) -> Result<Self> {
        blocks.retain(|&(_, count)| count > 0);
        let extent = self.extent();
        let places =
            blocks.iter().map(|&(offset, count)| Interval::progression(offset, count, extent));
        let places = Interval::covering(places)?;
        if places.is_empty() {
            return Ok(Self::EMPTY);
        }
        let data = self.data.as_ref();
        let data =
            data.map(|data| normalise::blocks(&data.shape, extent, &blocks)?.shifted(data.offset));
        Self::new(data.transpose()?, self.markers.spread(places)?, self.alignment)
    }

    /// The entries of all `parts`, in order.
    #[inline(always)]
    pub(crate) fn concatenate(parts: impl IntoIterator<Item = Result<Self>>) -> Result<Self> {
        let parts = parts.into_iter();
        let (mut markers, mut alignment) = (Markers::NONE, 1);
        let mut data = Vec::with_capacity(parts.size_hint().0);
        for part in parts {
            let part = part?;
            (markers, alignment) = (markers.union(part.markers), alignment.max(part.alignment));
            data.extend(part.data);
        }
        let data = (!data.is_empty()).then(|| normalise::sequence(data));
        Self::new(data.transpose()?, markers, alignment)
    }
}

impl Markers {
    const NONE: Self =
        Self { lower: Interval::EMPTY, upper: Interval::EMPTY, padding: Interval::EMPTY };

    /// The markers of copies placed within `places`.
    #[inline(always)]
    fn spread(self, places: Interval) -> Result<Self> {
        let Self { lower, upper, padding } = self;
        Ok(Self {
            lower: lower.plus(places)?,
            upper: upper.plus(places)?,
            padding: padding.plus(places)?,
        })
    }

    #[inline(always)]
    fn union(self, other: Self) -> Self {
        Self {
            lower: self.lower.union(other.lower),
            upper: self.upper.union(other.upper),
            padding: self.padding.union(other.padding),
        }
    }
}
