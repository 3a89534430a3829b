//! A program whose variables are bound in each way, for `fixtures/library/ssa_builder.example`.

use dwarfsmith::*;

/// Builds this, where `pause` stands for a call that does nothing:
///
/// ```text
/// 1  int swap(struct pair given) {
/// 2      struct pair swapped = { given.second, given.first };
/// 3      int moved = swapped.first + 1; pause();
/// 4  done: drop(moved); pause();
/// 5      int kept = sched_yield(), unset; pause();
/// 6      ;
/// 7      return swapped.first - swapped.second;
/// 8  }
/// 9  int main(void) { return swap((struct pair){ 3, 10 }) - 7; }
/// ```
pub(crate) fn build() -> Module {
    let mut module = Module::new(Target::from_triple("x86_64-unknown-linux-gnu").unwrap());
    let file = module.file("swap.c", ".");
    let int = module.base_type("int", Encoding::Signed, 4);
    let pair = module.struct_type("pair", 8);
    module.add_field(pair, "first", int, 0);
    module.add_field(pair, "second", int, 4);
    let layout = Layout::structure(8, 4).array(0, Type::I32, 2);
    let signature = Signature::new().parameter(layout).result(Type::I32);
    let pause = crate::function(&mut module, "sched_yield");

    let swap = module.declare_function("swap", Linkage::External);
    let scope = module.function_scope("swap", file, 1, Some(int));
    let given = module.parameter(scope, "given", pair, 1);
    let swapped = module.variable(scope, "swapped", pair, 2);
    let moved = module.variable(scope, "moved", int, 3);
    let kept = module.variable(scope, "kept", int, 5);
    let unset = module.variable(scope, "unset", int, 5);
    let done = module.label(scope, "done", 4);
    let mut code = SsaBuilder::with_signature(&module, swap, Some(scope), &signature);
    let address = code.parameters()[0];
    code.bind_memory(given, address);

    code.at(scope.at(2, 5));
    let four = code.integer(Type::I64, 4);
    let second_address = code.compute(Op::Add, &[address, four]);
    let first = code.load(Type::I32, second_address);
    let second = code.load(Type::I32, address);
    code.bind(swapped.fragment(0, 32), first);
    let second_local = code.declare(Type::I32, Some(swapped.fragment(32, 32)));
    code.set(second_local, second);

    code.at(scope.at(3, 5));
    let one = code.integer(Type::I32, 1);
    let sum = code.compute(Op::Add, &[first, one]);
    code.bind(moved, sum);
    let pause = code.address_of(pause);
    code.call(pause, &[], &[]);

    code.at(scope.at(4, 5));
    code.label(done);
    code.unbind(moved);
    code.call(pause, &[], &[]);

    // No code uses `kept`, and line 6 has none.
    code.at(scope.at(5, 5));
    let status = code.call(pause, &[], &[Type::I32])[0];
    code.bind(kept, status);
    let nothing = code.undefined(Type::I32);
    code.bind(unset, first);
    code.bind(unset, nothing);
    code.call(pause, &[], &[]);
    code.at(scope.at(6, 5));
    code.intrinsic(Intrinsic::Nop, &[]);

    code.at(scope.at(7, 5));
    code.intrinsic(Intrinsic::Keep, &[status]);
    let difference = code.compute(Op::Sub, &[first, second]);
    code.ret(&[difference]);
    module.define(code).unwrap();

    let argument = module.declare_data("argument", Linkage::Private);
    module.define_data(argument, Contents::new(&[3, 0, 0, 0, 10, 0, 0, 0], 4));
    let returns_int = crate::signature(&[], &[Type::I32]);
    crate::define(&mut module, "main", &returns_int, |code, _| {
        let [swap, argument] = [swap, argument].map(|symbol| code.address_of(symbol));
        let result = code.call_as(&signature, swap, &[argument])[0];
        let seven = code.integer(Type::I32, 7);
        let status = code.compute(Op::Sub, &[result, seven]);
        code.ret(&[status]);
    });
    module
}
