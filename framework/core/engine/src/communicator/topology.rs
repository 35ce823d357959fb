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
    fn place(self, coordinate: i64) -> Option<usize> {
        match usize::try_from(coordinate) {
            Ok(inside) if inside < self.size => Some(inside),
            _ => self.is_periodic.then(|| coordinate.rem_euclid(self.size as i64) as usize),
        }
    }
}

impl Cartesian {
    pub fn coordinates(&self, rank: usize) -> impl Iterator<Item = usize> {
        (0..self.dimensions.len())
            .map(move |axis| rank / self.stride(axis) % self.dimensions[axis].size)
    }

    /// The difference between the ranks of two neighbours along an axis.
    fn stride(&self, axis: usize) -> usize {
        self.dimensions[axis + 1..].iter().map(|dimension| dimension.size).product()
    }

    /// The rank at some coordinates, unless one is outside a dimension that is not periodic.
    pub fn rank_at(&self, coordinates: impl IntoIterator<Item = i64>) -> Option<usize> {
        self.dimensions.iter().zip(coordinates).try_fold(0, |rank, (dimension, coordinate)| {
            Some(rank * dimension.size + dimension.place(coordinate)?)
        })
    }

    /// The rank that is `steps` from `rank` along one axis.
    pub fn shifted(&self, rank: usize, axis: usize, steps: i64) -> Option<usize> {
        let (stride, dimension) = (self.stride(axis), self.dimensions[axis]);
        let from = rank / stride % dimension.size;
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
