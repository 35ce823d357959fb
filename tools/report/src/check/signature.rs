//! Type signatures: the basic types of a message, in order.
//!
//! A signature may have billions of elements, so it is never listed. The hash of any prefix comes from the
//! datatype's loops, and a search among prefixes finds the first difference.

use std::rc::Rc;

use tessera_hook_records::check::{Kind, Layout};
use tessera_sdk::datatype::{Primitive, Program, Step};

pub struct Datatype {
    name: String,
    /// If it has packed data or cannot be read, it matches any other.
    nodes: Option<Vec<Node>>,
    /// The type of all its values, if they have one.
    pub basic: Option<Primitive>,
    pub layout: Option<Rc<Layout>>,
}

/// A part of a signature. The last of a datatype's is one element.
struct Node {
    whole: Digest,
    shape: Shape,
}

enum Shape {
    Run(Primitive),
    /// Copies of an earlier node.
    Repeat(usize),
    Sequence(Vec<usize>),
}

/// A polynomial hash of some values.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Digest {
    len: u128,
    hash: u64,
    /// The base to the power of the length.
    shift: u64,
}

/// So many elements of a datatype.
pub type Data<'a> = (&'a Datatype, u64);

impl Datatype {
    pub fn new(name: &str, has_packed_data: bool, program: &[i64]) -> Self {
        let nodes = nodes(program).filter(|_| !has_packed_data);
        let mut runs = nodes
            .iter()
            .flatten()
            .filter_map(|it| if let Shape::Run(basic) = it.shape { Some(basic) } else { None });
        let basic = runs.next().filter(|&first| runs.all(|basic| basic == first));
        Self { name: name.into(), nodes, basic, layout: Layout::of(program).map(Rc::new) }
    }

    fn element(&self) -> Digest {
        self.nodes.iter().flatten().last().map_or(Digest::EMPTY, |node| node.whole)
    }

    /// That of the first `len` values of an array of it, and the type of the next.
    fn prefix(&self, mut len: u128) -> (Digest, Primitive) {
        let nodes = self.nodes.as_deref().unwrap_or_default();
        let (mut digest, mut shape) =
            (Digest::EMPTY, &Shape::Repeat(nodes.len().saturating_sub(1)));
        loop {
            let child = match shape {
                Shape::Run(basic) => return (digest.then(Digest::of(*basic).times(len)), *basic),
                Shape::Repeat(child) => {
                    let each = nodes[*child].whole;
                    (digest, len) = (digest.then(each.times(len / each.len)), len % each.len);
                    child
                }
                Shape::Sequence(children) => {
                    let is_passed = |child: &&usize| {
                        let whole = nodes[**child].whole;
                        len.checked_sub(whole.len)
                            .map(|rest| (digest, len) = (digest.then(whole), rest))
                            .is_some()
                    };
                    let passed = children.iter().take_while(is_passed).count();
                    &children[passed.min(children.len() - 1)]
                }
            };
            shape = &nodes[*child].shape;
        }
    }
}

/// What is wrong with receiving one as the other, if anything. Unless it `must_fill` its room, a message
/// may be shorter.
pub fn compare(sent: Data<'_>, received: Data<'_>, must_fill: bool) -> Option<(Kind, String)> {
    let ((ours, _), (theirs, _)) = (sent, received);
    ours.nodes.as_ref().and(theirs.nodes.as_ref())?;
    let [len, room] = [sent, received]
        .map(|(datatype, count)| datatype.element().len.saturating_mul(count.into()));
    let (common, is_same_type) = (
        len.min(room),
        std::ptr::eq(ours, theirs) || ours.basic.is_some() && ours.basic == theirs.basic,
    );
    let differs = |len| ours.prefix(len).0 != theirs.prefix(len).0;
    let both = || format!("sent as {} and received as {}", amount(sent), amount(received));
    if common == 0 || is_same_type || !differs(common) {
        let cause = if len > room { "which is less" } else { "which is more" };
        return (len > room || must_fill && len < room)
            .then(|| (Kind::TypeMismatch, format!("{}, {cause}", both())));
    }
    let (mut equal, mut unequal) = (0, common);
    while unequal - equal > 1 {
        let middle = equal.midpoint(unequal);
        *(if differs(middle) { &mut unequal } else { &mut equal }) = middle;
    }
    let (own, other) = (ours.prefix(equal).1, theirs.prefix(equal).1);
    let is_untyped = [ours, theirs].iter().any(|datatype| datatype.name == "MPI_BYTE");
    let kind = if is_untyped { Kind::UntypedBytes } else { Kind::TypeMismatch };
    let is_plain =
        [ours, theirs].iter().all(|it| it.name.starts_with("MPI_") && it.basic.is_some());
    let detail =
        format!(": value {equal} is {}, but is taken for {}", describe(own), describe(other));
    Some((kind, both() + if is_plain { "" } else { &detail }))
}

fn amount((datatype, count): Data<'_>) -> String {
    match &*datatype.name {
        "" => format!("{count} of a derived datatype"),
        name if name.starts_with("MPI_") => format!("{count} {name}"),
        name => format!("{count} of {name:?}"),
    }
}

fn describe(basic: Primitive) -> String {
    let (name, bytes) = (basic.name().unwrap_or_default(), basic.size());
    let noun = match name.as_bytes().first() {
        _ if bytes == 1 => return "a byte".into(),
        Some(b'I') => "a signed integer",
        Some(b'U') => "an unsigned integer",
        Some(b'C') => "a complex number",
        _ => "a real number",
    };
    format!("{noun} of {bytes} bytes")
}

fn nodes(program: &[i64]) -> Option<Vec<Node>> {
    let mut nodes: Vec<Node> = Vec::new();
    for step in Program::parse(program).ok()?.steps() {
        let repeat = |child: i64, count: i64| {
            Some((
                nodes.get(child as usize)?.whole.times(count.try_into().ok()?),
                Shape::Repeat(child as usize),
            ))
        };
        let (whole, shape) = match step.ok()? {
            Step::Run { primitive, count } => {
                // Types count as equal where no machine could tell them apart.
                let basic =
                    if primitive.size() == 1 { Primitive::BYTE } else { primitive.machine_type() };
                (Digest::of(basic).times(count.try_into().ok()?), Shape::Run(basic))
            }
            Step::Stride { child, count, .. } => repeat(child, count)?,
            Step::Index { child, offsets } => repeat(child, offsets.len() as i64)?,
            Step::Blocks { child, counts, .. } => {
                repeat(child, counts.iter().try_fold(0_i64, |sum, &it| sum.checked_add(it))?)?
            }
            Step::Sequence { children, .. } => {
                let whole = children.iter().try_fold(Digest::EMPTY, |all, &child| {
                    Some(all.then(nodes.get(child as usize)?.whole))
                })?;
                (whole, Shape::Sequence(children.iter().map(|&child| child as usize).collect()))
            }
        };
        nodes.push((whole.len > 0).then_some(Node { whole, shape })?);
    }
    Some(nodes)
}

impl Digest {
    const PRIME: u128 = (1 << 61) - 1;
    const BASE: u64 = 0x1234_5678_9abc_def1;
    const EMPTY: Self = Self { len: 0, hash: 0, shift: 1 };

    fn of(basic: Primitive) -> Self {
        Self { len: 1, hash: u64::from(basic.0 as u32) + 1, shift: Self::BASE }
    }

    fn then(self, next: Self) -> Self {
        let shifted = |value: u64, plus: u64| {
            ((u128::from(value) * u128::from(next.shift) + u128::from(plus)) % Self::PRIME) as u64
        };
        Self {
            len: self.len.saturating_add(next.len),
            hash: shifted(self.hash, next.hash),
            shift: shifted(self.shift, 0),
        }
    }

    fn times(mut self, mut count: u128) -> Self {
        let mut all = Self::EMPTY;
        while count > 0 {
            if count % 2 == 1 {
                all = all.then(self);
            }
            (self, count) = (self.then(self), count / 2);
        }
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// So many structs, each of some integers and then a double.
    fn structs(integers: i64, count: i64) -> Datatype {
        let mut program = vec![0, 0];
        Step::Run { primitive: Primitive::I32, count: integers }.write(&mut program);
        Step::Run { primitive: Primitive::F64, count: 1 }.write(&mut program);
        Step::Sequence { offsets: &[0, 4 * integers], children: &[0, 1] }.write(&mut program);
        Step::Stride { child: 2, count, stride: 4 * integers + 8 }.write(&mut program);
        Datatype::new("", false, &program)
    }

    #[test]
    fn signatures_are_compared_however_they_are_grouped() {
        let (few, many, longer) = (structs(2, 3), structs(2, 1 << 40), structs(3, 1));
        assert!(compare((&few, 1 << 40), (&many, 3), true).is_none());
        assert!(compare((&few, 5), (&many, 1), false).is_none());
        let text = |sent, received, must_fill| compare(sent, received, must_fill).unwrap().1;
        assert!(text((&few, 5), (&many, 1), true).ends_with("which is more"));
        assert!(text((&many, 1), (&few, 5), false).ends_with("which is less"));
        let difference =
            "value 2 is a real number of 8 bytes, but is taken for a signed integer of 4 bytes";
        assert!(text((&many, 1), (&longer, 9), false).ends_with(difference));
    }
}
