//! Checks the types of expressions, and builds their code.

use std::rc::Rc;

use dwarfsmith::{Op, Value};

use crate::functions::Body;
use crate::memory::{Operand, Place, WORD, expect_types};
use crate::syntax::{Expression, ExpressionKind, Function, Item, ItemKind, Path, TypeName};
use crate::tokens::Token;
use crate::types::{self, Callee, Closure, Instance, Type};
use crate::{Result, symbol_name};

/// The elements of an array or a slice.
struct Elements {
    ty: Rc<Type>,
    first: Value,
    count: Value,
}

/// # Values
impl Body<'_> {
    /// Builds an expression. Only a call can have no value.
    pub(crate) fn evaluate(&mut self, expression: &'static Expression) -> Result<Option<Operand>> {
        let token = expression.token;
        let operand = match &expression.kind {
            ExpressionKind::Call(callee, arguments) => return self.call(callee, arguments),
            ExpressionKind::MethodCall(receiver, arguments) => {
                return self.method_call(receiver, token, arguments);
            }
            &ExpressionKind::Integer(number) => Operand {
                ty: Type::Int,
                value: self.code.integer(WORD, number),
            },
            &ExpressionKind::Bool(truth) => Operand {
                ty: Type::Bool,
                value: self.code.constant(dwarfsmith::Type::BOOL, truth.into()),
            },
            ExpressionKind::Binary(left, right) => self.binary(left, token, right)?,
            ExpressionKind::Borrow(place) => borrow(self.place(place)?),
            ExpressionKind::Struct(path, fields) => self.structure(path, fields)?,
            ExpressionKind::Array(elements) => self.array(elements, token)?,
            ExpressionKind::Slice(items, start, end) => self.slice(items, start, end)?,
            ExpressionKind::Closure(function) => self.closure(function, token)?,
            ExpressionKind::Path(_)
            | ExpressionKind::Dereference(_)
            | ExpressionKind::Field(_)
            | ExpressionKind::Index(..) => {
                let place = self.place(expression)?;
                self.read(place)?
            }
        };
        Ok(Some(operand))
    }

    pub(crate) fn operand(&mut self, expression: &'static Expression) -> Result<Operand> {
        match self.evaluate(expression)? {
            Some(operand) => Ok(operand),
            None => expression.token.error("this call has no result"),
        }
    }

    fn operands(&mut self, expressions: &'static [Expression]) -> Result<Vec<Operand>> {
        expressions.iter().map(|it| self.operand(it)).collect()
    }

    /// Builds an expression that has to be of this scalar type.
    pub(crate) fn scalar(&mut self, expression: &'static Expression, ty: &Type) -> Result<Value> {
        let operand = self.operand(expression)?;
        operand.ty.expect(ty, expression.token)?;
        Ok(operand.value)
    }

    fn binary(
        &mut self,
        left: &'static Expression,
        operator: Token,
        right: &'static Expression,
    ) -> Result<Operand> {
        let (op, ty) = match operator.text {
            "+" => (Op::Add, Type::Int),
            "-" => (Op::Sub, Type::Int),
            "*" => (Op::Mul, Type::Int),
            "/" => (Op::SDiv, Type::Int),
            "%" => (Op::SRem, Type::Int),
            "==" => (Op::Eq, Type::Bool),
            "!=" => (Op::Ne, Type::Bool),
            "<" => (Op::SLt, Type::Bool),
            "<=" => (Op::SLe, Type::Bool),
            ">" => (Op::SGt, Type::Bool),
            ">=" => (Op::SGe, Type::Bool),
            other => unreachable!("the parser has no operator `{other}`"),
        };
        let left = self.scalar(left, &Type::Int)?;
        let right = self.scalar(right, &Type::Int)?;
        if matches!(op, Op::SDiv | Op::SRem) {
            // dwarfsmith leaves division by zero undefined, and also the least integer's by -1.
            let [zero, least, minus_one] = [0, i64::MIN, -1].map(|it| self.code.integer(WORD, it));
            self.require(Op::Ne, right, zero);
            let left_fits = self.code.compute(Op::Ne, &[left, least]);
            let right_fits = self.code.compute(Op::Ne, &[right, minus_one]);
            let fits = self.code.compute(Op::Or, &[left_fits, right_fits]);
            self.trap_unless(fits);
        }
        let value = self.code.compute(op, &[left, right]);
        Ok(Operand { ty, value })
    }

    /// Stops the program unless a comparison holds.
    fn require(&mut self, comparison: Op, left: Value, right: Value) {
        let holds = self.code.compute(comparison, &[left, right]);
        self.trap_unless(holds);
    }

    fn structure(
        &mut self,
        path: &Path,
        fields: &'static [(Token, Expression)],
    ) -> Result<Operand> {
        let found = self.find(&path.names).map(|item| (item, &item.kind));
        let Some((item, ItemKind::Struct(declared))) = found else {
            return path.error("is no struct");
        };
        let names = declared.iter().map(|field| field.name.text);
        if !names.eq(fields.iter().map(|(name, _)| name.text)) {
            return path.error("needs each of its fields, in order");
        }
        let operands = fields.iter().map(|(_, value)| self.operand(value));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let types = declared.iter().map(|field| &field.ty);
        let ty = Type::Named(self.instantiate(item, path, types, &operands)?);
        let layout = self.compiler.layouts.of(&ty)?;
        self.assemble(ty, &layout.fields, &operands, path.start)
    }

    /// Makes the variant that a path such as `Option::Some` names.
    fn variant(&mut self, path: &Path, payload: &[Operand]) -> Result<Operand> {
        let (name, enum_names) = path.names.split_last().expect("a path has a name");
        let found = self.find(enum_names).map(|item| (item, &item.kind));
        let Some((item, ItemKind::Enum(variants))) = found else {
            return path.error("is unknown, or cannot be used in this way");
        };
        let Some(index) = variants.iter().position(|it| it.name.text == *name) else {
            return path.error("is no variant");
        };
        let types = variants[index].payload.iter();
        let ty = Type::Named(self.instantiate(item, path, types, payload)?);
        let layout = self.compiler.layouts.of(&ty)?;
        let variant = &layout.variants[index];
        let operand = self.assemble(ty, &variant.fields, payload, path.start)?;
        if let Some(tag) = variant.tag {
            let tag = self.word(tag);
            self.code.store(tag, operand.value);
        }
        Ok(operand)
    }

    fn array(&mut self, elements: &'static [Expression], start: Token) -> Result<Operand> {
        let operands = self.operands(elements)?;
        let Some(Operand { ty: element, .. }) = operands.first() else {
            return start.error("an array needs an element");
        };
        let stride = self.compiler.layouts.of(element)?.size;
        let ty = Type::Array(element.clone().into(), operands.len() as u64, start);
        let value = self.slot(&ty)?;
        for (index, operand) in operands.iter().enumerate() {
            operand.ty.expect(element, elements[index].token)?;
            let address = self.offset(value, index as u64 * stride);
            self.write(operand, address)?;
        }
        Ok(Operand { ty, value })
    }

    fn slice(
        &mut self,
        items: &'static Expression,
        start: &'static Expression,
        end: &'static Expression,
    ) -> Result<Operand> {
        let elements = self.elements(items)?;
        let start = self.scalar(start, &Type::Int)?;
        let end = self.scalar(end, &Type::Int)?;
        self.require(Op::ULe, start, end);
        self.require(Op::ULe, end, elements.count);
        let data = borrow(self.element(&elements, start)?);
        let length = Operand {
            ty: Type::Int,
            value: self.code.compute(Op::Sub, &[end, start]),
        };
        let ty = Type::Slice(elements.ty);
        let layout = self.compiler.layouts.of(&ty)?;
        self.assemble(ty, &layout.fields, &[data, length], items.token)
    }

    /// Makes a closure, with a copy of each variable that it names.
    fn closure(&mut self, function: &'static Function, start: Token) -> Result<Operand> {
        let mut captures = Vec::new();
        let mut operands = Vec::new();
        for &name in &function.used_names {
            if let Some(place) = self.variable(name) {
                captures.push((name, place.ty.clone()));
                operands.push(self.read(place)?);
            }
        }
        let closure = Rc::new(Closure {
            number: self.compiler.closure_count,
            start,
            function,
            parent: self.callee.instance.clone(),
            captures,
        });
        self.compiler.closure_count += 1;
        // This has the closure's body checked even if nothing calls it.
        let callee = Callee::of_closure(self.compiler.items, &closure)?;
        self.compiler.function_symbol(&callee);

        let ty = Type::Closure(closure);
        let layout = self.compiler.layouts.of(&ty)?;
        self.assemble(ty, &layout.fields, &operands, start)
    }
}

/// # Places
impl Body<'_> {
    /// The memory that an expression names. Any other expression's value is put in a temporary.
    pub(crate) fn place(&mut self, expression: &'static Expression) -> Result<Place> {
        let token = expression.token;
        match &expression.kind {
            ExpressionKind::Path(path) => self.named_place(path),
            ExpressionKind::Dereference(reference) => {
                let Operand { ty, value: address } = self.operand(reference)?;
                let Type::Reference(to) = ty else {
                    return token.error(format!("`{ty}` is no reference"));
                };
                let ty = Type::clone(&to);
                Ok(Place { ty, address })
            }
            ExpressionKind::Field(owner) => {
                let Place { ty, address } = self.object(owner)?;
                let layout = self.compiler.layouts.of(&ty)?;
                match layout.fields.iter().find(|field| field.name == token.text) {
                    Some(field) => Ok(self.field_at(address, field)),
                    None => token.error(format!("`{ty}` has no field `{}`", token.text)),
                }
            }
            ExpressionKind::Index(items, index) => {
                let elements = self.elements(items)?;
                let index = self.scalar(index, &Type::Int)?;
                self.require(Op::ULt, index, elements.count);
                self.element(&elements, index)
            }
            _ => {
                let operand = self.operand(expression)?;
                self.spill(operand)
            }
        }
    }

    fn named_place(&mut self, path: &Path) -> Result<Place> {
        if let Some(place) = self.variable_at(path) {
            return Ok(place);
        }
        if let Some(item) = self.find(&path.names)
            && let ItemKind::Static(_) = item.kind
            && path.arguments.is_empty()
        {
            let symbol = self.compiler.module.symbol(&symbol_name(&item.path()));
            let address = self.code.address_of(symbol.expect("statics come first"));
            let ty = Type::Int;
            return Ok(Place { ty, address });
        }
        let variant = self.variant(path, &[])?;
        self.spill(variant)
    }

    /// The place of an expression, after following any references.
    pub(crate) fn object(&mut self, expression: &'static Expression) -> Result<Place> {
        let mut place = self.place(expression)?;
        while let Type::Reference(to) = &place.ty {
            place.address = self.code.load(WORD, place.address);
            place.ty = Type::clone(to);
        }
        Ok(place)
    }

    fn elements(&mut self, items: &'static Expression) -> Result<Elements> {
        let Place { ty, address } = self.object(items)?;
        let (ty, first, count) = match ty {
            Type::Array(element, count, _) => (element, address, self.word(count)),
            Type::Slice(element) => {
                let length_address = self.offset(address, 8);
                let first = self.code.load(WORD, address);
                (element, first, self.code.load(WORD, length_address))
            }
            _ => return items.token.error(format!("`{ty}` has no elements")),
        };
        Ok(Elements { ty, first, count })
    }

    fn element(&mut self, elements: &Elements, index: Value) -> Result<Place> {
        let ty = Type::clone(&elements.ty);
        let stride = self.compiler.layouts.of(&ty)?.size;
        let stride = self.word(stride);
        let offset = self.code.compute(Op::Mul, &[index, stride]);
        let address = self.code.compute(Op::Add, &[elements.first, offset]);
        Ok(Place { ty, address })
    }
}

/// # Names and calls
impl Body<'_> {
    fn find(&self, names: &[&str]) -> Option<&'static Item> {
        self.callee.instance.find(self.compiler.items, names)
    }

    fn variable_at(&self, path: &Path) -> Option<Place> {
        self.variable(path.single_name()?)
    }

    /// The instance of an item that a path names. If the path has no type arguments, they are
    /// inferred from the operands that are given for the `declared` fields or parameters.
    fn instantiate<'a>(
        &self,
        item: &'static Item,
        path: &Path,
        declared: impl Iterator<Item = &'a TypeName>,
        operands: &[Operand],
    ) -> Result<Rc<Instance>> {
        let context = &self.callee.instance;
        let mut arguments = context.type_arguments(self.compiler.items, path)?;
        if arguments.is_empty() {
            arguments = infer(item, declared, operands, path.start)?;
        }
        Instance::new(item, arguments, None, path.start)
    }

    fn call(
        &mut self,
        callee: &'static Expression,
        arguments: &'static [Expression],
    ) -> Result<Option<Operand>> {
        let items = self.compiler.items;
        if let ExpressionKind::Path(path) = &callee.kind
            && self.variable_at(path).is_none()
        {
            let operands = self.operands(arguments)?;
            let found = self.find(&path.names).map(|item| (item, &item.kind));
            let Some((item, ItemKind::Function(function))) = found else {
                return self.variant(path, &operands).map(Some);
            };
            let instance = self.instantiate(item, path, function.parameter_types(), &operands)?;
            let function = Callee::new(items, instance, None, function)?;
            return self.invoke(&function, None, &operands, callee.token);
        }
        let place = self.object(callee)?;
        let Type::Closure(closure) = &place.ty else {
            let message = format!("`{}` cannot be called", place.ty);
            return callee.token.error(message);
        };
        let function = Callee::of_closure(items, closure)?;
        let environment = self.read(place)?.value;
        let operands = self.operands(arguments)?;
        self.invoke(&function, Some(environment), &operands, callee.token)
    }

    fn method_call(
        &mut self,
        receiver: &'static Expression,
        name: Token,
        arguments: &'static [Expression],
    ) -> Result<Option<Operand>> {
        let Place { ty, address } = self.object(receiver)?;
        if let Type::Named(owner) = &ty
            && let Some(item) = owner.item.method(name.text)
            && let ItemKind::Function(function) = &item.kind
        {
            let operands = self.operands(arguments)?;
            let types = infer(item, function.parameter_types(), &operands, name)?;
            let instance = Instance::new(item, types, Some(owner.clone()), name)?;
            let method = Callee::new(self.compiler.items, instance, None, function)?;
            return self.invoke(&method, Some(address), &operands, name);
        }
        name.error(format!("`{ty}` has no method `{}`", name.text))
    }

    /// Calls a function. `receiver` is a method's `self`, or a closure's own value.
    fn invoke(
        &mut self,
        callee: &Callee,
        receiver: Option<Value>,
        operands: &[Operand],
        at: Token,
    ) -> Result<Option<Operand>> {
        let mut arguments = Vec::from_iter(receiver);
        expect_types(callee.parameters[arguments.len()..].iter(), operands, at)?;
        arguments.extend(operands.iter().map(|operand| operand.value));

        let signature = self.compiler.signature(callee)?;
        let symbol = self.compiler.function_symbol(callee);
        let address = self.code.address_of(symbol);
        let results = self.code.call_as(&signature, address, &arguments);
        Ok(callee.result.clone().map(|ty| Operand {
            ty,
            value: results[0],
        }))
    }
}

fn borrow(place: Place) -> Operand {
    Operand {
        ty: Type::Reference(place.ty.into()),
        value: place.address,
    }
}

fn infer<'a>(
    item: &Item,
    declared: impl Iterator<Item = &'a TypeName>,
    operands: &[Operand],
    at: Token,
) -> Result<Vec<Type>> {
    let given = operands.iter().map(|operand| &operand.ty);
    types::infer(item, &declared.zip(given).collect::<Vec<_>>(), at)
}
