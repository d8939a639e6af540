//! Makes random expressions of OpenCL C, over every type, operator, conversion and function on
//! numbers that the model has.

use fastrand::Rng;

use crate::kernel::source::{FLOAT, INT, SCALARS, SIZE_T, Scalar};

/// A kernel has a buffer of this many numbers of each type.
pub const POOL: usize = 96;
/// The first of a pool's floats lie between 1/4 and 4 in size, and the first half of those are
/// positive.
pub const TAME: usize = 32;
const LANES: [usize; 9] = [1, 1, 1, 1, 2, 3, 4, 8, 16];

/// The functions that need not be exact, with the specification's bounds in units in the last
/// place.
const APPROXIMATE: [(&str, u32); 9] = [
    ("sqrt log log2 log10 exp exp2 exp10 expm1", 3),
    ("rsqrt cbrt log1p radians degrees", 2),
    ("sin cos sinpi cospi asin acos sinh cosh asinh acosh hypot/2", 4),
    ("tan tanh atan atanh asinpi acospi atanpi", 5),
    ("tanpi atan2/2 atan2pi/2", 6),
    ("erf erfc tgamma pow/2 powr/2", 16),
    ("pown/n rootn/n", 16),
    ("fdim/2 fmod/2 remainder/2 fma/3", 0),
    ("ldexp/n logb", 0),
];
/// These have no bound, or a wide one. They get tame numbers, and must agree to three digits.
const LOOSE: &str = "mad/3 mix/3 lgamma native_sin native_cos native_tan native_exp native_exp2 native_exp10 \
    native_log native_log2 native_log10 native_sqrt native_rsqrt native_recip native_divide/2 native_powr/2 \
    half_sin half_cos half_exp half_log half_sqrt half_rsqrt half_recip half_divide/2 half_powr/2";
const EXACT_ON_FLOATS: &str = "fabs floor ceil round rint trunc sign copysign/2 fmin/2 fmax/2 min/2 max/2 \
    maxmag/2 minmag/2 nextafter/2 step/2 clamp/3 bitselect/3";
const ON_INTEGERS: &str = "clz popcount hadd/2 rhadd/2 add_sat/2 sub_sat/2 mul_hi/2 rotate/2 min/2 max/2 \
    mad_hi/3 mad_sat/3 clamp/3 bitselect/3";
const TESTS: &str = "isnan isinf isfinite isnormal signbit isequal/2 isnotequal/2 isless/2 islessequal/2 \
    isgreater/2 isgreaterequal/2 islessgreater/2 isordered/2 isunordered/2";
const FLOAT_NAMES: &str = "M_E_F M_LOG2E_F M_LOG10E_F M_LN2_F M_LN10_F M_PI_F M_PI_2_F M_PI_4_F M_1_PI_F \
    M_2_PI_F M_2_SQRTPI_F M_SQRT2_F M_SQRT1_2_F FLT_MAX FLT_MIN FLT_EPSILON MAXFLOAT INFINITY HUGE_VALF NAN \
    0.1f 1e-3f .5f 3.f 0x1.8p1f 16777217.0f";
const DOUBLE_NAMES: &str = "M_E M_LOG2E M_LOG10E M_LN2 M_LN10 M_PI M_PI_2 M_PI_4 M_1_PI M_2_PI M_2_SQRTPI \
    M_SQRT2 M_SQRT1_2 DBL_MAX DBL_MIN DBL_EPSILON HUGE_VAL 0.1 1e300 0x1p-3";
/// A `+` makes an `int` of `true` and `false`, which clang takes for `bool`.
const INT_NAMES: &str = r"CHAR_BIT CHAR_MAX CHAR_MIN SCHAR_MAX SCHAR_MIN UCHAR_MAX SHRT_MAX SHRT_MIN USHRT_MAX \
    INT_MAX INT_MIN FLT_DIG FLT_MANT_DIG FLT_MAX_10_EXP FLT_MAX_EXP FLT_MIN_10_EXP FLT_MIN_EXP FLT_RADIX DBL_DIG \
    DBL_MANT_DIG DBL_MAX_10_EXP DBL_MAX_EXP DBL_MIN_10_EXP DBL_MIN_EXP CLK_LOCAL_MEM_FENCE CLK_GLOBAL_MEM_FENCE \
    0 1 7 017 0x7fffffff 'a' '\n' '\xff' '\101' (+true) (+false)";

/// How far a device's floats may be from the model's.
#[derive(Clone, Copy)]
pub enum Tolerance {
    Steps(u32),
    ThreeDigits,
}

/// A statement that stores one value at `RESULT`.
pub struct Sample {
    pub code: String,
    pub scalar: Scalar,
    pub lanes: usize,
    pub tolerance: Tolerance,
}

/// PoCL has no `half` on every CPU, so that is only loaded and stored.
pub fn scalars() -> impl Iterator<Item = Scalar> {
    SCALARS.into_iter().map(|(_, scalar)| scalar).filter(|&scalar| scalar != Scalar::Float(2))
}

pub fn type_name(scalar: Scalar, lanes: usize) -> String {
    format!("{scalar}{}", suffix(lanes))
}

fn suffix(lanes: usize) -> String {
    if lanes == 1 { String::new() } else { lanes.to_string() }
}

/// The type of `a op b`. Only scalars are promoted.
fn promoted(first: Scalar, second: Scalar, lanes: usize) -> Scalar {
    let rank = |own: &Scalar| (own.is_float(), own.bytes(), *own == own.unsigned());
    if lanes > 1 { first } else { [INT, first, second].into_iter().max_by_key(rank).unwrap() }
}

fn truth(scalar: Scalar, lanes: usize) -> Scalar {
    if lanes > 1 { scalar.signed() } else { INT }
}

pub struct Generator(pub Rng);

impl Generator {
    fn word(&mut self, words: &'static str) -> &'static str {
        self.0
            .choice(Vec::from_iter(words.split_whitespace().filter(|word| *word != "\\")))
            .unwrap()
    }

    fn scalar(&mut self, is_wanted: impl Fn(Scalar) -> bool) -> Scalar {
        self.0.choice(Vec::from_iter(scalars().filter(|&scalar| is_wanted(scalar)))).unwrap()
    }

    /// The bytes of a pool: the edges of its type, and random numbers of every size.
    pub fn pool(&mut self, scalar: Scalar) -> Vec<u8> {
        const EDGES: [f64; 16] = [
            0.0,
            0.5,
            1.0,
            1.5,
            2.0,
            2.5,
            127.5,
            255.0,
            65504.0,
            16777216.0,
            2147483648.0,
            1.8446744073709552e19,
            1e-40,
            1e-310,
            f64::INFINITY,
            f64::NAN,
        ];
        let number = |place: usize| {
            let (random, sign) =
                (&mut self.0, if place < TAME / 2 || place.is_multiple_of(2) { 1.0 } else { -1.0 });
            let real = sign
                * match random.u8(..3) {
                    _ if place < TAME => 0.25 + 3.75 * random.f64(),
                    0 => random.f64() * 2f64.powi(random.i32(-30..70)),
                    1 => (random.f64() * 600.0).round() / 2.0,
                    _ => random.choice(EDGES).unwrap(),
                };
            let whole = match random.u8(..4) {
                _ if place < TAME => random.i64(-9..=40),
                0 => (1i64 << (scalar.bits() - 1)).wrapping_sub(random.i64(-1..=2)),
                1 => random.i64(-2..=2),
                _ => random.i64(..) >> random.u32(..64),
            };
            let bits = match scalar {
                FLOAT => (real as f32).to_bits().into(),
                Scalar::Float(_) => real.to_bits(),
                _ => whole as u64,
            };
            bits.to_le_bytes().into_iter().take(scalar.bytes())
        };
        (0..POOL).flat_map(number).collect()
    }

    /// Numbers from among the first `range` of a pool.
    fn loaded(&mut self, scalar: Scalar, lanes: usize, range: usize) -> String {
        let place = self.0.usize(..=range - lanes);
        if lanes == 1 {
            format!("{scalar}s[{place}]")
        } else {
            format!("vload{lanes}(0, {scalar}s + {place})")
        }
    }

    fn leaf(&mut self, scalar: Scalar, lanes: usize) -> String {
        let names = match scalar {
            FLOAT => FLOAT_NAMES,
            Scalar::Float(_) => DOUBLE_NAMES,
            INT => INT_NAMES,
            Scalar::Unsigned(4) => "UINT_MAX 3u 0x80000000 0xffffffff",
            Scalar::Signed(8) => "LONG_MAX LONG_MIN 5l 2147483648 0x100000000",
            SIZE_T => "ULONG_MAX 5ul 0x8000000000000000 4294967296u",
            _ => return self.loaded(scalar, lanes, POOL),
        };
        match (self.0.u8(..5), lanes) {
            (0, 1) => self.word(names).into(),
            (0, _) => format!("(({})({}))", type_name(scalar, lanes), self.word(names)),
            _ => self.loaded(scalar, lanes, POOL),
        }
    }

    /// An expression of exactly this type.
    fn of(&mut self, scalar: Scalar, lanes: usize, depth: u8) -> String {
        if depth == 0 || self.0.u8(..4) == 0 {
            return self.leaf(scalar, lanes);
        }
        let (text, own) = self.any(lanes, depth);
        if own == scalar { text } else { self.converted(text, own, scalar, lanes) }
    }

    fn converted(&mut self, text: String, from: Scalar, to: Scalar, lanes: usize) -> String {
        let (name, rounding) =
            (type_name(to, lanes), self.word("_ _ _rte _rtz _rtp _rtn").trim_end_matches('_'));
        match self.0.u8(..if from.is_float() { 8 } else { 4 }) {
            0 if lanes == 1 => format!("(({name}){text})"),
            1 if from.bytes() == to.bytes() => format!("as_{name}({text})"),
            choice if to.is_float() || choice == 2 => format!("convert_{name}{rounding}({text})"),
            _ => format!("convert_{name}_sat{rounding}({text})"),
        }
    }

    /// `function` is like `fma/3`. With `/n`, its second argument is a small `int`.
    fn call(
        &mut self,
        function: &str,
        lanes: usize,
        mut argument: impl FnMut(&mut Self) -> String,
    ) -> String {
        let (name, count) = function.split_once('/').unwrap_or((function, "1"));
        let mut arguments = Vec::from_iter((0..count.parse().unwrap_or(1)).map(|_| argument(self)));
        arguments.extend((count == "n").then(|| self.loaded(INT, lanes, TAME)));
        format!("{name}({})", arguments.join(", "))
    }

    /// The right side of an operator, with its type. A divisor is never 0 or -1, which would trap.
    fn operand(
        &mut self,
        operator: &str,
        left: Scalar,
        lanes: usize,
        depth: u8,
    ) -> (String, Scalar) {
        let takes_floats = "+ - * / < > <= >= == != && ||".split(' ').any(|own| own == operator);
        let scalar =
            if lanes > 1 { left } else { self.scalar(|own| takes_floats || !own.is_float()) };
        let lanes = if self.0.u8(..4) == 0 && !matches!(operator, "&&" | "||") { 1 } else { lanes };
        let (text, name) = (self.of(scalar, lanes, depth), type_name(scalar, lanes));
        match matches!(operator, "/" | "%") && !scalar.is_float() {
            true => (format!("(({name})(({text} | ({name})(2)) & ~({name})(1)))"), scalar),
            false => (text, scalar),
        }
    }

    fn operator(&mut self, scalar: Scalar) -> &'static str {
        self.word(if scalar.is_float() { "+ - * /" } else { "+ - * / % & | ^ << >>" })
    }

    /// An expression whose result is exact, with the type of its lanes.
    fn any(&mut self, lanes: usize, depth: u8) -> (String, Scalar) {
        let (scalar, depth) = (self.scalar(|_| true), depth - 1);
        let own = move |generator: &mut Self| generator.of(scalar, lanes, depth);
        let is_float = scalar.is_float();
        match self.0.u8(..20) {
            0..=3 => {
                let operator = self.operator(scalar);
                let (left, (right, other)) =
                    (own(self), self.operand(operator, scalar, lanes, depth));
                let other = if matches!(operator, "<<" | ">>") { INT } else { other };
                (format!("({left} {operator} {right})"), promoted(scalar, other, lanes))
            }
            4 | 5 => {
                let operator = self.word("< > <= >= == != && ||");
                (
                    format!(
                        "({} {operator} {})",
                        own(self),
                        self.operand(operator, scalar, lanes, depth).0
                    ),
                    truth(scalar, lanes),
                )
            }
            6 => match self.word(if is_float { "- +" } else { "- + ~ !" }) {
                "!" => (format!("(!{})", own(self)), truth(scalar, lanes)),
                operator => {
                    (format!("({operator}({}))", own(self)), promoted(scalar, scalar, lanes))
                }
            },
            7 => {
                let is_by_lane = lanes > 1 && self.0.bool();
                let decider = if is_by_lane {
                    self.of(scalar.signed(), lanes, depth)
                } else {
                    self.of(INT, 1, depth)
                };
                let (first, (second, other)) =
                    (own(self), self.operand("&&", scalar, lanes, depth));
                (format!("({decider} ? {first} : {second})"), promoted(scalar, other, lanes))
            }
            8 => {
                let decider = if self.0.bool() { scalar.signed() } else { scalar.unsigned() };
                (
                    format!(
                        "select({}, {}, {})",
                        own(self),
                        own(self),
                        self.of(decider, lanes, depth)
                    ),
                    scalar,
                )
            }
            9..=12 => {
                let function = self.word(if is_float { EXACT_ON_FLOATS } else { ON_INTEGERS });
                (self.call(function, lanes, own), scalar)
            }
            13 | 14 if is_float => match self.word(TESTS) {
                "isnan" if self.0.bool() => (self.call("ilogb", lanes, own), INT),
                function => (self.call(function, lanes, own), truth(scalar, lanes)),
            },
            13 => {
                let function = self.word("abs abs_diff/2");
                (self.call(function, lanes, own), scalar.unsigned())
            }
            14 if scalar.bytes() == 4 && self.0.bool() => {
                let function = self.word("mul24/2 mad24/3");
                (
                    self.call(function, lanes, |generator| format!("({} >> 17)", own(generator))),
                    scalar,
                )
            }
            14 if scalar.bytes() < 8 => {
                let wide = self.scalar(|wide| {
                    !wide.is_float()
                        && wide.bytes() == 2 * scalar.bytes()
                        && (wide == wide.signed()) == (scalar == scalar.signed())
                });
                (
                    format!(
                        "upsample({}, {})",
                        own(self),
                        self.of(scalar.unsigned(), lanes, depth)
                    ),
                    wide,
                )
            }
            _ => self.across_lanes(scalar, lanes, depth),
        }
    }

    /// An expression whose operands have other numbers of lanes.
    fn across_lanes(&mut self, scalar: Scalar, lanes: usize, depth: u8) -> (String, Scalar) {
        let (width, name) = (self.0.choice([2, 4, 8, 16]).unwrap(), type_name(scalar, lanes));
        let text = match (self.0.u8(..6), lanes) {
            (0, 1) => {
                return (
                    format!("{}({})", self.word("any all"), self.of(scalar.signed(), width, depth)),
                    INT,
                );
            }
            (1, 1) => {
                let lanes = self.0.choice(LANES).unwrap();
                return (format!("sizeof({})", self.any(lanes, depth + 1).0), SIZE_T);
            }
            (0, 2..) => {
                let first = self
                    .0
                    .choice(
                        [1, 2, 3, 4, 8].into_iter().filter(|&own| own < lanes).collect::<Vec<_>>(),
                    )
                    .unwrap();
                let rest = Vec::from_iter((first..lanes).map(|_| self.leaf(scalar, 1)));
                format!("(({name})({}, {}))", self.of(scalar, first, depth), rest.join(", "))
            }
            (1, 2 | 4 | 8 | 16) => {
                let (function, mask) =
                    (self.word("shuffle shuffle2/2"), self.of(scalar.unsigned(), lanes, depth));
                let call =
                    self.call(function, lanes, |generator| generator.of(scalar, width, depth));
                format!("{}, {mask})", call.strip_suffix(')').unwrap())
            }
            (2, 1 | 2 | 4 | 8) => {
                format!("({}).{}", self.of(scalar, 2 * lanes, depth), self.word("lo hi even odd"))
            }
            (3, 1 | 2 | 4 | 8 | 16) => {
                let bytes = scalar.bytes() * lanes;
                let other =
                    self.scalar(|other| other.bytes() <= bytes && bytes / other.bytes() <= 16);
                format!("as_{name}({})", self.of(other, bytes / other.bytes(), depth))
            }
            (4, 1..=4) => {
                let picked = String::from_iter((0..lanes).map(|_| self.word("x y z w")));
                let parts = [(); 4].map(|()| self.of(scalar, 1, depth.min(1)));
                format!("(({scalar}4)({}).{picked})", parts.join(", "))
            }
            _ => {
                let picked =
                    String::from_iter((0..lanes).map(|_| format!("{:x}", self.0.usize(..width))));
                format!("({}).s{picked}", self.of(scalar, width, depth))
            }
        };
        (text, scalar)
    }

    pub fn sample(&mut self) -> Sample {
        let (mut lanes, mut tolerance) = (self.0.choice(LANES).unwrap(), Tolerance::Steps(0));
        let (float, mut before) = (self.scalar(Scalar::is_float), String::new());
        let (text, scalar) = match self.0.u8(..20) {
            0..=2 => {
                let (functions, steps) = self.0.choice(APPROXIMATE).unwrap();
                // The model's own result is rounded too.
                tolerance = Tolerance::Steps(steps + steps.min(1));
                let (function, range) =
                    (self.word(functions), self.0.choice([TAME, POOL]).unwrap());
                (
                    self.call(function, lanes, |generator| generator.loaded(float, lanes, range)),
                    float,
                )
            }
            3 => {
                let geometric = "dot/2 length distance/2 normalize cross/2 fast_length fast_distance/2 fast_normalize";
                let function = if self.0.bool() { self.word(LOOSE) } else { self.word(geometric) };
                let float = if function.contains('_') { FLOAT } else { float };
                let width = if geometric.contains(function) { self.0.usize(3..=4) } else { lanes };
                lanes = if ["dot", "length", "distance"].iter().any(|own| function.contains(own)) {
                    1
                } else {
                    width
                };
                tolerance = Tolerance::ThreeDigits;
                let text = self
                    .call(function, width, |generator| generator.loaded(float, width, TAME / 2));
                let edges = format!(
                    "smoothstep(({float})1, ({float})3, {})",
                    self.loaded(float, lanes, TAME)
                );
                (if self.0.u8(..20) == 0 { edges } else { text }, float)
            }
            4 => {
                let function = self.word("sincos fract modf frexp");
                let second = if function == "frexp" { INT } else { float };
                tolerance = Tolerance::Steps(if function == "sincos" { 5 } else { 0 });
                let (names, number) = (
                    [second, float].map(|own| type_name(own, lanes)),
                    self.loaded(float, lanes, POOL),
                );
                before = format!(
                    "{} second; {} first = {function}({number}, &second);",
                    names[0], names[1]
                );
                if self.0.bool() { ("first".into(), float) } else { ("second".into(), second) }
            }
            5 => {
                let (rounding, suffix) =
                    (self.word("_ _rte _rtz _rtp _rtn").trim_end_matches('_'), suffix(lanes));
                let number = self.of(float, lanes, 1);
                before = format!(
                    "ushort room[16]; vstore_half{suffix}{rounding}({number}, 0, (half *)room);"
                );
                (format!("vload_half{suffix}(0, (half *)room)"), FLOAT)
            }
            6 | 7 => {
                let scalar = self.scalar(|_| true);
                let (operator, first) = (self.operator(scalar), self.of(scalar, lanes, 1));
                let change = match self.0.u8(..5) {
                    0 if !scalar.is_float() => self.word("++x x++ --x x--").into(),
                    _ => format!("x {operator}= {}", self.operand(operator, scalar, lanes, 1).0),
                };
                let name = type_name(scalar, lanes);
                before = format!("{name} x = {first}; {name} y = ({change});");
                (self.word("x y").into(), scalar)
            }
            _ => {
                let depth = self.0.u8(1..=3);
                self.any(lanes, depth)
            }
        };
        let code =
            format!("{{ {before} *(global {} *)RESULT = {text}; }}", type_name(scalar, lanes));
        Sample { code, scalar, lanes, tolerance }
    }
}
