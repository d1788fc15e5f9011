//! The steps of the block that this thread is translating. Each names the nodes that it reads, which
//! are earlier steps, registers or latches. [`finish`] drops the unused ones, and gives the rest slots.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::block::{Action, Code, FIRST_TEMPORARY, Function, Operation, Slot, Step, Weighed};
use super::symbol::Symbol;
use super::tally::Sum;
use crate::word::Word;

/// This leaves room for the nodes of any one more instruction.
const MOST_STEPS: usize = 40_000;

#[derive(Default)]
struct Graph {
    steps: Vec<Step>,
    nodes: FxHashMap<Step, Slot>,
    functions: Vec<Function>,
}

thread_local! {
    // A word's operations have no other way to reach it.
    static GRAPH: RefCell<Graph> = RefCell::default();
}

fn step(action: Action, inputs: [Symbol; 2]) -> Step {
    Step { action, to: 0, slots: inputs.map(|one| one.node), flips: inputs.map(|one| one.flip) }
}

fn push(steps: &mut Vec<Step>, step: Step) -> Slot {
    let to = FIRST_TEMPORARY + steps.len() as Slot;
    steps.push(Step { to, ..step });
    to
}

pub fn clear() {
    GRAPH.set(Graph::default());
}

pub fn is_full() -> bool {
    GRAPH.with_borrow(|graph| graph.steps.len() > MOST_STEPS)
}

#[inline(never)]
pub fn add(action: Action, inputs: [Symbol; 2]) -> Slot {
    GRAPH.with_borrow_mut(|graph| push(&mut graph.steps, step(action, inputs)))
}

/// As `add`, for a step that is needed only once.
#[inline(never)]
pub fn shared(action: Action, inputs: [Symbol; 2]) -> Slot {
    let step = step(action, inputs);
    GRAPH.with_borrow_mut(|Graph { steps, nodes, .. }| {
        *nodes.entry(step).or_insert_with(|| push(steps, step))
    })
}

pub fn call(function: Function) -> Slot {
    let function = GRAPH.with_borrow_mut(|graph| {
        graph.functions.push(function);
        graph.functions.len() as u16 - 1
    });
    add(Action::Compute { function }, [Symbol::ZERO; 2])
}

/// The nodes and the constant whose XOR has `count` ones, if that is how it was made.
pub fn counted_bits(count: Symbol) -> Option<([Slot; 2], u32)> {
    GRAPH.with_borrow(|graph| {
        let made_by = |node: Slot, operation| {
            let step = graph.steps.get(usize::from(node.checked_sub(FIRST_TEMPORARY)?))?;
            (step.action == Action::Apply(operation)).then_some(step)
        };
        let weight = made_by(count.node, Operation::Weight).filter(|_| count.flip == 0)?;
        let xor = made_by(weight.slots[0], Operation::Xor).unwrap_or(weight);
        Some((xor.slots, weight.flips[0]))
    })
}

/// `sums` has the power of each cycle, and `kept` the new values of registers and latches.
pub fn finish(sums: &[Sum], kept: &[(Slot, Symbol)]) -> Code {
    // A register that is copied to another may itself change first.
    let copy = |&(slot, value): &(Slot, Symbol)| {
        let changes = kept.iter().any(|&(other, _)| other == value.node);
        let copy =
            || add(Action::Apply(Operation::Or), [Symbol { flip: 0, ..value }, Symbol::ZERO]);
        let value = Symbol { node: if changes { copy() } else { value.node }, ..value };
        Step { to: slot, ..step(Action::Keep, [value, Symbol::ZERO]) }
    };
    let keeps: Vec<_> = kept.iter().map(copy).collect();
    let Graph { steps, functions, .. } = GRAPH.take();
    let (mut steps, mut terms) = with_power(&steps, sums);
    steps.extend(keeps);
    let slots = give_slots(&mut steps, &mut terms);
    let tests = steps.iter().rposition(|step| step.action == Action::Test).map_or(0, |at| at + 1);
    Code { steps: steps.into(), tests, terms: terms.into(), functions, slots }
}

/// Each cycle's power is added as soon as its inputs are there, so that their slots come free.
fn with_power(steps: &[Step], sums: &[Sum]) -> (Vec<Step>, Vec<Weighed>) {
    let (mut all, mut terms, mut done) = (Vec::new(), Vec::new(), 0);
    let tests = steps.iter().rposition(|step| step.action == Action::Test).map_or(0, |at| at + 1);
    for (cycle, sum) in (0..).zip(sums) {
        if sum.terms.is_empty() && sum.rest == Symbol::ZERO {
            continue;
        }
        let last = sum.terms.iter().flat_map(|term| term.slots).fold(sum.rest.node, Slot::max);
        let needed = usize::from((last + 1).saturating_sub(FIRST_TEMPORARY)).max(done).max(tests);
        all.extend(&steps[std::mem::replace(&mut done, needed)..needed]);
        let action = Action::Draw { cycle, terms: sum.terms.len() as u16 };
        all.push(step(action, [sum.rest, Symbol::ZERO]));
        terms.extend(&sum.terms);
    }
    all.extend(&steps[done..]);
    (all, terms)
}

/// Goes backwards: a node takes a slot where it is last read, and frees it where it is made.
/// Returns how many slots there are.
fn give_slots(steps: &mut Vec<Step>, mut terms: &mut [Weighed]) -> usize {
    let mut slots =
        Slots { of_node: FxHashMap::default(), free: Vec::new(), next: FIRST_TEMPORARY };
    steps.reverse();
    steps.retain_mut(|step| {
        use Action::*;
        let is_unused = !slots.of_node.contains_key(&step.to);
        if is_unused && matches!(step.action, Apply(_) | Compute { .. } | Load(_) | Factor) {
            return false;
        }
        if step.to >= FIRST_TEMPORARY {
            step.to = slots.of(step.to);
            slots.free.push(step.to);
        }
        step.slots = step.slots.map(|node| slots.of(node));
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
    of_node: FxHashMap<Slot, Slot>,
    free: Vec<Slot>,
    next: Slot,
}

impl Slots {
    fn of(&mut self, node: Slot) -> Slot {
        if node < FIRST_TEMPORARY {
            return node;
        }
        *self.of_node.entry(node).or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.next += 1;
                self.next - 1
            })
        })
    }
}
