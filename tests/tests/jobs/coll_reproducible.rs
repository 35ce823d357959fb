//! `coll_base_reproducible`, against sums of big integers.

use num_bigint::BigInt;
use tessera_tests::Job;

const RANKS: usize = 6;
const COUNT: usize = 300;

#[test]
fn sums_of_doubles_are_correctly_rounded() -> std::io::Result<()> {
    let parse = |text: &str| text.parse::<f64>().map(f64::to_bits).ok();
    check(&Format { name: "double", bytes: 8, fraction_bits: 52, unit_exponent: 1074, parse })
}

#[test]
fn sums_of_floats_are_correctly_rounded() -> std::io::Result<()> {
    let parse = |text: &str| text.parse::<f32>().map(|number| number.to_bits().into()).ok();
    check(&Format { name: "float", bytes: 4, fraction_bits: 23, unit_exponent: 149, parse })
}

fn check(format: &Format) -> std::io::Result<()> {
    let mut random = fastrand::Rng::with_seed(format.bytes as u64);
    let mut columns = format.hard_cases();
    columns.resize_with(COUNT, || format.random_terms(&mut random));
    let terms = (0..RANKS).flat_map(|rank| columns.iter().map(move |terms| terms[rank]));
    let sums =
        (0..RANKS).flat_map(|rank| columns.iter().map(move |terms| format.sum(&terms[..=rank])));
    let bytes = terms.chain(sums).flat_map(|bits| match format.bytes {
        4 => (bits as u32).to_ne_bytes().to_vec(),
        _ => bits.to_ne_bytes().to_vec(),
    });
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, bytes.collect::<Vec<_>>())?;
    for components in ["basic", "^none"] {
        let job = Job::new("coll/reproducible").ranks(RANKS).mca("coll", components);
        let job = job.arg(format.name).arg(file.path()).arg(COUNT.to_string());
        job.mca("coll_base_reproducible", 1).run().succeeds();
    }
    Ok(())
}

struct Format {
    name: &'static str,
    bytes: usize,
    fraction_bits: u32,
    /// The smallest number is two to the minus this.
    unit_exponent: u32,
    /// Rust's parser rounds correctly.
    parse: fn(&str) -> Option<u64>,
}

impl Format {
    fn hard_cases(&self) -> Vec<[u64; RANKS]> {
        let (minus, infinity, largest) = (self.sign(), self.infinity(), self.infinity() - 1);
        let power = |exponent: u32| u64::from(exponent) << self.fraction_bits;
        let (big, half_step) = (power(200), power(199 - self.fraction_bits));
        vec![
            [big, half_step, 0, 0, 1, minus | 2],
            [big + 1, half_step, minus | 1, 1, 0, 0],
            [largest, largest, minus | largest, 1, minus | largest, minus | 1],
            [big, 1, minus | big, 1, power(1), minus | 3],
            [minus, minus, minus, 0, minus, minus],
            [minus; RANKS],
            [1, minus | infinity, largest, infinity, 0, 1],
            [infinity, infinity, minus | largest, 0, 0, 0],
            [1, 2, 3, 4, infinity | 5, 6],
        ]
    }

    /// Terms whose exponents are near each other, or anywhere.
    fn random_terms(&self, random: &mut fastrand::Rng) -> [u64; RANKS] {
        let spread = [2, 60, 4096][random.usize(..3)] << self.fraction_bits.min(50);
        let lowest = random.u64(..self.infinity());
        let magnitudes = lowest..(lowest + spread).min(self.infinity());
        [(); RANKS]
            .map(|()| random.u64(magnitudes.clone()) | if random.bool() { self.sign() } else { 0 })
    }

    fn sum(&self, terms: &[u64]) -> u64 {
        let (minus, infinity) = (self.sign(), self.infinity());
        let has_nan = terms.iter().any(|term| term & !minus > infinity);
        let text = match (terms.contains(&infinity), terms.contains(&(minus | infinity))) {
            (up, down) if has_nan || up && down => "NaN".into(),
            (true, _) => "inf".into(),
            (_, true) => "-inf".into(),
            _ if terms.iter().all(|&term| term == minus) => "-0".into(),
            _ => {
                let units: BigInt = terms.iter().map(|&term| self.units(term)).sum();
                format!(
                    "{}e-{}",
                    units * BigInt::from(5).pow(self.unit_exponent),
                    self.unit_exponent
                )
            }
        };
        (self.parse)(&text).expect("a number")
    }

    fn units(&self, bits: u64) -> BigInt {
        let (one, exponent) =
            (1 << self.fraction_bits, (bits & !self.sign()) >> self.fraction_bits);
        let magnitude = match exponent {
            0 => BigInt::from(bits % one),
            _ => BigInt::from(bits % one + one) << (exponent - 1),
        };
        if bits & self.sign() == 0 { magnitude } else { -magnitude }
    }

    fn sign(&self) -> u64 {
        1 << (8 * self.bytes - 1)
    }

    fn infinity(&self) -> u64 {
        self.sign() - (1 << self.fraction_bits)
    }
}
