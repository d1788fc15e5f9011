//! The steps of the block that this thread is translating. Each names the nodes that it reads, which
//! are earlier steps, registers or latches. [`finish`] drops the unused ones, and gives the rest slots.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::block::{
    Action, Code, FIRST_TEMPORARY, Function, Input, Operation, Slot, Step, Weighed,
};
use super::symbol::Symbol;
use super::tally::Sum;
use crate::word::Word;

/// This leaves room for the nodes of any one more instruction.
const MOST_STEPS: usize = 40_000;

#[derive(Default)]
struct Graph {
    steps: Vec<(Action, [Symbol; 2])>,
    nodes: FxHashMap<(Action, [Input; 2]), Slot>,
    functions: Vec<Function>,
}

thread_local! {
    // A word's operations have no other way to reach it.
    static GRAPH: RefCell<Graph> = RefCell::default();
}

fn step(to: Slot, action: Action, inputs: [Symbol; 2]) -> Step {
    Step { action, to, inputs: inputs.map(|one| one.input) }
}

fn push<T>(steps: &mut Vec<T>, step: T) -> Slot {
    steps.push(step);
    FIRST_TEMPORARY + steps.len() as Slot - 1
}

pub fn clear() {
    GRAPH.with_borrow_mut(|Graph { steps, nodes, functions }| {
        steps.clear();
        nodes.clear();
        functions.clear();
    });
}

pub fn is_full() -> bool {
    GRAPH.with_borrow(|graph| graph.steps.len() > MOST_STEPS)
}

#[inline(never)]
pub fn add(action: Action, inputs: [Symbol; 2]) -> Slot {
    GRAPH.with_borrow_mut(|graph| push(&mut graph.steps, (action, inputs)))
}

/// As `add`, for a step that is needed only once.
#[inline(never)]
pub fn shared(action: Action, inputs: [Symbol; 2]) -> Slot {
    GRAPH.with_borrow_mut(|Graph { steps, nodes, .. }| {
        *nodes
            .entry((action, inputs.map(|one| one.input)))
            .or_insert_with(|| push(steps, (action, inputs)))
    })
}

pub fn call(function: Function) -> Slot {
    let function = GRAPH.with_borrow_mut(|graph| {
        graph.functions.push(function);
        graph.functions.len() as u16 - 1
    });
    add(Action::Compute { function }, [Symbol::ZERO; 2])
}

/// The inputs of a symbol's node, if that applies this operation.
pub fn inputs_of(symbol: Symbol, operation: Operation) -> Option<[Symbol; 2]> {
    let index = symbol.input.slot.checked_sub(FIRST_TEMPORARY)?;
    let (action, inputs) = GRAPH.with_borrow(|graph| graph.steps[usize::from(index)]);
    (action == Action::Apply(operation)).then_some(inputs)
}

/// `sums` has the power of each cycle, and `kept` the new values of registers and latches,
/// in the order of their slots.
pub fn finish(sums: &[Sum], kept: &[(Slot, Symbol)]) -> Code {
    let keep = |&(slot, mut value): &(Slot, Symbol)| {
        // A register that is copied to another may itself change first.
        if kept.iter().any(|&(other, _)| other == value.input.slot && other < slot) {
            let copy = add(Action::Apply(Operation::Or), [value, Symbol::ZERO]);
            value = Symbol::new(0, u32::MAX, || copy);
        }
        step(slot, Action::Keep, [value, Symbol::ZERO])
    };
    let keeps: Vec<_> = kept.iter().map(keep).collect();
    let ((mut steps, mut terms), functions) = GRAPH.with_borrow_mut(|graph| {
        let steps = (FIRST_TEMPORARY..).zip(&graph.steps);
        let steps: Vec<_> = steps.map(|(to, &(action, inputs))| step(to, action, inputs)).collect();
        (with_power(&steps, sums), std::mem::take(&mut graph.functions))
    });
    steps.extend(keeps);
    let slots = give_slots(&mut steps, &mut terms);
    Code {
        tests: end_of_tests(&steps),
        steps: steps.into(),
        draws: sums.len(),
        terms: terms.into(),
        functions,
        slots,
    }
}

fn end_of_tests(steps: &[Step]) -> usize {
    steps.iter().rposition(|step| step.action == Action::Test).map_or(0, |last| last + 1)
}

/// Each cycle's power is added as soon as its inputs are there, so that their slots come free.
fn with_power(steps: &[Step], sums: &[Sum]) -> (Vec<Step>, Vec<Weighed>) {
    let (mut all, mut terms, mut done) = (Vec::new(), Vec::new(), 0);
    let tests = end_of_tests(steps);
    for sum in sums {
        let last =
            sum.terms.iter().flat_map(|term| term.slots).fold(sum.rest.input.slot, Slot::max);
        let needed = usize::from((last + 1).saturating_sub(FIRST_TEMPORARY)).max(done).max(tests);
        all.extend(&steps[std::mem::replace(&mut done, needed)..needed]);
        let action = Action::Draw { terms: sum.terms.len() as u16 };
        all.push(step(0, action, [sum.rest, Symbol::ZERO]));
        terms.extend(&sum.terms);
    }
    all.extend(&steps[done..]);
    (all, terms)
}

/// Goes backwards: a node takes a slot where it is last read, and frees it where it is made.
/// Returns how many slots there are.
fn give_slots(steps: &mut Vec<Step>, mut terms: &mut [Weighed]) -> usize {
    let mut slots = Slots {
        of_node: vec![None; usize::from(FIRST_TEMPORARY) + steps.len()],
        free: Vec::new(),
        next: FIRST_TEMPORARY,
    };
    steps.reverse();
    steps.retain_mut(|step| {
        use Action::*;
        let is_unused = slots.of_node[usize::from(step.to)].is_none();
        if is_unused && matches!(step.action, Apply(_) | Compute { .. } | Load(_) | Factor) {
            return false;
        }
        if step.to >= FIRST_TEMPORARY {
            step.to = slots.of(step.to);
            slots.free.push(step.to);
        }
        step.inputs.iter_mut().for_each(|input| input.slot = slots.of(input.slot));
        if let Draw { terms: count, .. } = step.action {
            for term in
                terms.split_off_mut(terms.len() - usize::from(count)..).into_iter().flatten()
            {
                term.slots = term.slots.map(|node| slots.of(node));
            }
        }
        true
    });
    steps.reverse();
    slots.next.into()
}

struct Slots {
    of_node: Vec<Option<Slot>>,
    free: Vec<Slot>,
    next: Slot,
}

impl Slots {
    fn of(&mut self, node: Slot) -> Slot {
        if node < FIRST_TEMPORARY {
            return node;
        }
        *self.of_node[usize::from(node)].get_or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.next += 1;
                self.next - 1
            })
        })
    }
}
