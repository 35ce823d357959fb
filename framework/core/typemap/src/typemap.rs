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
    /// The strictest alignment among the primitives.
    alignment: i64,
    nesting: u32,
    bounds: Interval,
    true_bounds: Interval,
}

/// Where the markers of each kind lie. If there is one, the data has no say in that bound.
#[derive(Clone, Copy, Debug)]
struct Markers {
    lower: Option<Interval>,
    upper: Option<Interval>,
    /// Where the padding of older types ends. It counts like data, as in a C struct of structs.
    padding: Option<Interval>,
}

impl Typemap {
    /// The type map with no entry.
    pub const EMPTY: Self = Self {
        data: None,
        markers: Markers::NONE,
        alignment: 1,
        nesting: 0,
        bounds: Interval::point(0),
        true_bounds: Interval::point(0),
    };

    /// `MPI_LB`.
    pub const LOWER_BOUND: Self = Self {
        data: None,
        markers: Markers { lower: Some(Interval::point(0)), ..Markers::NONE },
        ..Self::EMPTY
    };

    /// `MPI_UB`.
    pub const UPPER_BOUND: Self = Self {
        data: None,
        markers: Markers { upper: Some(Interval::point(0)), ..Markers::NONE },
        ..Self::EMPTY
    };

    /// One value of a machine type. A value-index pair has two entries.
    pub fn primitive(primitive: Primitive) -> Result<Self> {
        if let Some((value, index)) = primitive.pair() {
            let offset = value.size().next_multiple_of(index.alignment()) as i64;
            let index = Self::primitive(index)?.shifted(offset)?;
            return Self::concatenate(&[Self::primitive(value)?, index]);
        }
        let data = Placed { offset: 0, shape: Shape::run(primitive, 1)? };
        Self::new(Some(data), Markers::NONE, primitive.alignment() as i64)
    }

    /// `size` adjacent bytes, which is how a value lies in a file of another representation.
    pub fn bytes(size: i64) -> Result<Self> {
        Self::primitive(Primitive::BYTE)?.repeat(size, 1)
    }

    /// Bytes of data.
    pub fn size(&self) -> i64 {
        self.data.as_ref().map_or(0, |data| data.shape.size)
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
        self.true_bounds.low
    }

    /// The distance from the lowest byte of data to just past the highest.
    pub fn true_extent(&self) -> i64 {
        self.true_bounds.high - self.true_bounds.low
    }

    /// Whether any number of elements is one run of bytes, in packed order.
    pub fn is_dense(&self) -> bool {
        self.data
            .as_ref()
            .is_none_or(|data| data.shape.contiguous && data.shape.size == self.extent())
    }

    /// The packed size of one element in external32.
    pub fn external32_size(&self) -> i64 {
        self.data.as_ref().map_or(0, |data| data.shape.external32_size)
    }

    pub(crate) fn data(&self) -> Option<&Placed> {
        self.data.as_ref()
    }

    /// Data alone, under explicit bounds.
    pub(crate) fn from_data(data: Option<Placed>, lower_bound: i64, extent: i64) -> Result<Self> {
        let [lower, upper] =
            [lower_bound, add(lower_bound, extent)?].map(Interval::point).map(Some);
        Self::new(data, Markers { lower, upper, padding: None }, 1)
    }

    #[inline(always)]
    fn new(data: Option<Placed>, markers: Markers, alignment: i64) -> Result<Self> {
        let span = data.as_ref().map(Placed::span).transpose()?;
        // A marker is an entry too, so it counts towards the opposite bound if that has no marker.
        let entries =
            Interval::union_of([span, markers.lower, markers.upper]).unwrap_or(Interval::point(0));
        let low = markers.lower.unwrap_or(entries).low;
        let high = match markers.upper {
            Some(markers) => markers.high,
            None => {
                let end = markers.padding.unwrap_or(entries).high.max(entries.high);
                add(end, subtract(low, end)?.rem_euclid(alignment))?
            }
        };
        let markers = Markers { padding: span.map(|_| Interval::point(high)), ..markers };
        let bounds = Interval { low, high };
        bounds.length()?;
        let true_bounds = span.unwrap_or(Interval::point(0));
        Ok(Self { data, markers, alignment, nesting: 0, bounds, true_bounds })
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

    pub(crate) fn shifted(&self, offset: i64) -> Result<Self> {
        if offset == 0 {
            return Ok(self.clone());
        }
        let data = self.data.clone().map(|data| data.shifted(offset)).transpose()?;
        Self::new(data, self.markers.spread(Interval::point(offset))?, self.alignment)
    }

    /// `count` copies, `stride` bytes apart.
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
    pub(crate) fn array(&self, count: i64) -> Result<Self> {
        self.repeat(count, self.extent())
    }

    /// For each `(offset, count)`, an array of that many elements.
    pub(crate) fn arrays_at(&self, mut blocks: Vec<(i64, i64)>) -> Result<Self> {
        blocks.retain(|&(_, count)| count > 0);
        let extent = self.extent();
        let places =
            blocks.iter().map(|&(offset, count)| Interval::progression(offset, count, extent));
        let Some(places) = Interval::covering(places)? else {
            return Ok(Self::EMPTY);
        };
        let data = self.data.as_ref();
        let data =
            data.map(|data| normalise::blocks(&data.shape, extent, &blocks)?.shifted(data.offset));
        Self::new(data.transpose()?, self.markers.spread(places)?, self.alignment)
    }

    /// The entries of all `parts`, in order.
    pub(crate) fn concatenate(parts: &[Self]) -> Result<Self> {
        let markers = Markers {
            lower: Interval::union_of(parts.iter().map(|part| part.markers.lower)),
            upper: Interval::union_of(parts.iter().map(|part| part.markers.upper)),
            padding: Interval::union_of(parts.iter().map(|part| part.markers.padding)),
        };
        let alignment = parts.iter().map(|part| part.alignment).max().unwrap_or(1);
        let data: Vec<_> = parts.iter().filter_map(|part| part.data.clone()).collect();
        let data = (!data.is_empty()).then(|| normalise::sequence(data));
        Self::new(data.transpose()?, markers, alignment)
    }
}

impl Markers {
    const NONE: Self = Self { lower: None, upper: None, padding: None };

    /// The markers of copies placed within `places`.
    #[inline(always)]
    fn spread(self, places: Interval) -> Result<Self> {
        Ok(Self {
            lower: self.lower.map(|markers| markers.plus(places)).transpose()?,
            upper: self.upper.map(|markers| markers.plus(places)).transpose()?,
            padding: self.padding.map(|ends| ends.plus(places)).transpose()?,
        })
    }
}
