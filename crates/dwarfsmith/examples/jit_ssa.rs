//! A JIT that compiles SSA code into memory, one module at a time. A backtrace and a panic pass
//! through its code, and debuggers and perf know its lines. The code stands for this program:
//!
//! ```c
//!  1  long spin(long rounds) {
//!  2      while (rounds != 0)
//!  3          rounds = rounds - 1;
//!  4      return end(rounds);
//!  5  }
//! 10  long step1(long rounds) {
//! 11      long result = spin(rounds);
//! 12      return result + 1;
//! 13  }
//! 20  long step2(long rounds) {
//! 21      long result = step1(rounds);
//!     ...
//! ```
//!
//! There are 40 steps, or as many as `STEPS` says. `JITDUMPDIR` names a folder for perf's files.
//!
//! ```sh
//! cargo build --features jit --example jit_ssa
//! gdb -ex 'set breakpoint pending on' -ex 'break step1' -ex run target/debug/examples/jit_ssa
//!
//! JITDUMPDIR=. perf record -k 1 target/debug/examples/jit_ssa
//! perf inject --jit -i perf.data -o jit.data
//! perf report -i jit.data --sort symbol,srcline
//! ```

#![allow(unsafe_code, reason = "it runs code that it made")]

use std::backtrace::Backtrace;
use std::collections::HashMap;
use std::{env, panic};

use dwarfsmith::{
    Encoding, Jitdump, Linkage, LoadedModule, Module, Op, Options, Scope, SsaBuilder, Symbol,
    Target, Type, Value, Variable,
};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Enough for a profiler to notice.
const ROUNDS: i64 = 200_000_000;

/// Only a function whose ABI ends in `-unwind` may let a panic out.
extern "C-unwind" fn give_up(_rounds: i64) -> i64 {
    println!("{}", Backtrace::force_capture());
    panic!("nothing is left to do")
}

fn main() -> Result {
    let step_count = env::var("STEPS").map_or(Ok(40), |count| count.parse())?;
    let mut jit = Jit {
        modules: Vec::new(),
        addresses: HashMap::from([("give_up".into(), give_up as *const u8)]),
        jitdump: env::var_os("JITDUMPDIR").map(Jitdump::create).transpose()?,
    };
    let mut latest = String::from("spin");
    jit.compile(build_spin()?)?;
    for number in 1..=step_count {
        let function = build_step(number, &latest)?;
        latest = function.name.clone();
        jit.compile(function)?;
    }
    println!("spin is at {:p}", jit.addresses["spin"]);

    let address = jit.addresses[&latest];
    // SAFETY: each function has this type, and `jit` keeps the code.
    let entry: extern "C-unwind" fn(i64) -> i64 = unsafe { std::mem::transmute(address) };
    let panic = panic::catch_unwind(|| entry(ROUNDS)).err();
    let message = panic.and_then(|panic| panic.downcast::<&str>().ok());
    println!("caught: {}", message.ok_or("the panic was lost")?);

    // Modules may be freed in any order.
    drop(jit.modules.remove(0));
    Ok(())
}

struct Jit {
    /// The code lives for as long as these do.
    modules: Vec<LoadedModule>,
    addresses: HashMap<String, *const u8>,
    jitdump: Option<Jitdump>,
}

impl Jit {
    fn compile(&mut self, mut function: Function) -> Result {
        function.module.define(function.code)?;
        let mut options = Options::default();
        options.keep_values = true;
        let resolve = |name: &str| self.addresses.get(name).copied();
        let loaded = function.module.load(&options, resolve)?;
        if let Some(jitdump) = &mut self.jitdump {
            jitdump.record(loaded.registration())?;
        }
        let address = loaded.address_of(function.symbol).ok_or("no address")?;
        self.addresses.insert(function.name, address);
        self.modules.push(loaded);
        Ok(())
    }
}

/// A function `long name(long rounds)` that is being built, in a module of its own.
struct Function {
    name: String,
    module: Module,
    symbol: Symbol,
    scope: Scope,
    rounds: Variable,
    code: SsaBuilder,
}

impl Function {
    fn new(name: String, line: u32) -> Result<Self> {
        let mut module = Module::new(Target::host()?);
        let file = module.file("steps.c", ".");
        let long = module.base_type("long", Encoding::Signed, 8);
        let scope = module.function_scope(&name, file, line, Some(long));
        let symbol = module.declare_function(&name, Linkage::External);
        Ok(Self {
            rounds: module.parameter(scope, "rounds", long, line),
            code: SsaBuilder::new(&module, symbol, Some(scope), &[Type::I64]),
            name,
            module,
            symbol,
            scope,
        })
    }

    /// Calls a function that lies outside the module.
    fn call(&mut self, name: &str, argument: Value) -> Value {
        let symbol = self.module.declare_function(name, Linkage::External);
        let callee = self.code.address_of(symbol);
        self.code.call(callee, &[argument], &[Type::I64])[0]
    }
}

fn build_spin() -> Result<Function> {
    let mut function = Function::new("spin".into(), 1)?;
    let scope = function.scope;
    let end = define_end(&mut function.module)?;
    let code = &mut function.code;
    let argument = code.parameter(Type::I64);
    let rounds = code.declare(Type::I64, Some(function.rounds));
    code.set(rounds, argument);
    let [test, body, done] = [code.block(), code.block(), code.block()];
    code.jump(test);

    code.switch_to(test);
    code.at(scope.at(2, 5));
    let left = code.get(rounds);
    let zero = code.integer(Type::I64, 0);
    let goes_on = code.compute(Op::Ne, &[left, zero]);
    code.branch(goes_on, body, done);

    code.switch_to(body);
    code.at(scope.at(3, 9));
    let one = code.integer(Type::I64, 1);
    let fewer = code.compute(Op::Sub, &[left, one]);
    code.set(rounds, fewer);
    code.jump(test);

    code.switch_to(done);
    code.at(scope.at(4, 5));
    let callee = code.address_of(end);
    let results = code.call(callee, &[left], &[Type::I64]);
    code.ret(&results);
    Ok(function)
}

/// A module may have any number of functions. This one has no source, and calls the host.
fn define_end(module: &mut Module) -> Result<Symbol> {
    let symbol = module.declare_function("end", Linkage::Internal);
    let give_up = module.declare_function("give_up", Linkage::External);
    let mut code = SsaBuilder::new(module, symbol, None, &[Type::I64]);
    let rounds = code.parameter(Type::I64);
    let callee = code.address_of(give_up);
    let results = code.call(callee, &[rounds], &[Type::I64]);
    code.ret(&results);
    module.define(code)?;
    Ok(symbol)
}

fn build_step(number: u32, callee: &str) -> Result<Function> {
    let line = 10 * number;
    let mut function = Function::new(format!("step{number}"), line)?;
    let argument = function.code.parameter(Type::I64);
    let rounds = function.code.declare(Type::I64, Some(function.rounds));
    function.code.set(rounds, argument);
    function.code.at(function.scope.at(line + 1, 5));
    let result = function.call(callee, argument);

    let code = &mut function.code;
    code.at(function.scope.at(line + 2, 5));
    let one = code.integer(Type::I64, 1);
    let sum = code.compute(Op::Add, &[result, one]);
    code.ret(&[sum]);
    Ok(function)
}
