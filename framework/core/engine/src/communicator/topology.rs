//! Virtual topologies, and the neighbours that they give a rank.

use std::ops::Range;

pub enum Topology {
    Cartesian(Cartesian),
    Graph(Graph),
    Distributed(Distributed),
}

/// A grid, whose last dimension varies fastest with the rank.
pub struct Cartesian {
    pub dimensions: Vec<Dimension>,
    /// The difference between the ranks of two neighbours along each axis.
    strides: Vec<u32>,
}

#[derive(Clone, Copy)]
pub struct Dimension {
    pub size: usize,
    pub is_periodic: bool,
}

/// A graph that every rank knows whole.
pub struct Graph {
    /// Where each node's neighbours end in `edges`.
    pub ends: Vec<usize>,
    pub edges: Vec<usize>,
}

/// The edges at this rank of a distributed graph.
pub struct Distributed {
    pub sources: Vec<Edge>,
    pub destinations: Vec<Edge>,
    pub is_weighted: bool,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub rank: usize,
    pub weight: i32,
}

/// Whom a neighbourhood collective receives from and sends to, in the order of its buffers. `None`
/// is `MPI_PROC_NULL`.
pub struct Neighbours {
    pub sources: Vec<Option<usize>>,
    pub destinations: Vec<Option<usize>>,
}

impl Topology {
    pub fn neighbours(&self, rank: usize) -> Neighbours {
        let ranks = |edges: &[Edge]| edges.iter().map(|edge| Some(edge.rank)).collect();
        let both: Vec<_> = match self {
            Self::Cartesian(grid) => (0..grid.dimensions.len())
                .flat_map(|axis| [-1, 1].map(|step| grid.shifted(rank, axis, step)))
                .collect(),
            Self::Graph(graph) => graph.neighbours(rank).iter().copied().map(Some).collect(),
            Self::Distributed(graph) => {
                return Neighbours {
                    sources: ranks(&graph.sources),
                    destinations: ranks(&graph.destinations),
                };
            }
        };
        Neighbours { sources: both.clone(), destinations: both }
    }
}

impl Dimension {
    /// A coordinate as it lies within the dimension, unless it is outside one that is not periodic.
    #[inline(always)]
    fn place(self, coordinate: i64) -> Option<usize> {
        match usize::try_from(coordinate) {
            Ok(inside) if inside < self.size => Some(inside),
            _ if !self.is_periodic => None,
            _ if coordinate == -1 => Some(self.size - 1),
            _ if coordinate == self.size as i64 => Some(0),
            _ => Some(coordinate.rem_euclid(self.size as i64) as usize),
        }
    }
}

impl Cartesian {
    pub fn new(dimensions: Vec<Dimension>) -> Self {
        let mut strides = vec![1_u32; dimensions.len()];
        for axis in (1..dimensions.len()).rev() {
            strides[axis - 1] = strides[axis].saturating_mul(dimensions[axis].size as u32);
        }
        Self { dimensions, strides }
    }

    #[inline]
    pub fn coordinates(&self, rank: usize) -> impl Iterator<Item = usize> {
        let mut rest = rank as u32;
        self.strides.iter().map(move |stride| {
            let coordinate = rest / stride;
            rest %= stride;
            coordinate as usize
        })
    }

    /// The rank at some coordinates, unless one is outside a dimension that is not periodic.
    #[inline(always)]
    pub fn rank_at(&self, coordinates: impl IntoIterator<Item = i64>) -> Option<usize> {
        self.dimensions.iter().zip(coordinates).try_fold(0, |rank, (dimension, coordinate)| {
            Some(rank * dimension.size + dimension.place(coordinate)?)
        })
    }

    /// The rank that is `steps` from `rank` along one axis.
    #[inline(always)]
    pub fn shifted(&self, rank: usize, axis: usize, steps: i64) -> Option<usize> {
        let (stride, dimension) = (self.strides[axis] as usize, self.dimensions[axis]);
        let from = (rank as u32 / stride as u32 % dimension.size as u32) as usize;
        Some(rank - from * stride + dimension.place(from as i64 + steps)? * stride)
    }
}

impl Graph {
    pub fn neighbours(&self, node: usize) -> &[usize] {
        &self.edges[self.range_of(node)]
    }

    fn range_of(&self, node: usize) -> Range<usize> {
        node.checked_sub(1).map_or(0, |previous| self.ends[previous])..self.ends[node]
    }
}
